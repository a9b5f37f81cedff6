sources += files(
  'check.c',
  'columns.c',
  'compile.c',
  'describe.c',
  'export.c',
  'fault.c',
  'format.c',
  'source.c',
)
