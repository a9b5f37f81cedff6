sources += files(
  'login.c',
  'retry.c',
  'tags.c',
  'tenancy.c',
)
