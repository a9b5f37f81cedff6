sources += files(
  'provider.c',
)
