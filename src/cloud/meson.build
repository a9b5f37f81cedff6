sources += files(
  'retry.c',
)
