sources += files(
  'import.c',
  'machine.c',
  'retry.c',
  'tags.c',
  'tenancy.c',
  'token_cache.c',
)
