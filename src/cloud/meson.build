sources += files(
  'retry.c',
  'tags.c',
  'tenancy.c',
)
