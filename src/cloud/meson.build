sources += files(
  'retry.c',
  'tags.c',
  'tenancy.c',
  'token_cache.c',
)
