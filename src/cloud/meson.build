sources += files(
  'import.c',
  'retry.c',
  'tags.c',
  'tenancy.c',
  'token_cache.c',
)
