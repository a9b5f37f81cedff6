sources += files(
  'follow.c',
  'open.c',
  'planning.c',
  'run.c',
)
