sources += files(
  'controller.c',
  'managed.c',
  'members.c',
  'operation.c',
  'release.c',
  'scale_in.c',
  'stored.c',
  'surge.c',
  'update.c',
)
