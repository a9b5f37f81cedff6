sources += files(
  'arena.c',
  'clock.c',
  'error.c',
  'log.c',
  'patch.c',
  'tree.c',
)
