sources += files(
  'constraints.c',
  'resources.c',
)
