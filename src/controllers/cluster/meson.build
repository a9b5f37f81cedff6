sources += files(
  'controller.c',
)
