sources += files(
  'arena.c',
  'clock.c',
  'error.c',
  'log.c',
  'patch.c',
  'suggest.c',
  'tree.c',
  'xml.c',
)
