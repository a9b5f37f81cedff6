sources += files(
  'check.c',
  'columns.c',
  'compile.c',
  'export.c',
  'fault.c',
  'format.c',
  'source.c',
  'describe.c',
)
