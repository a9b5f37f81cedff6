sources += files(
  'command.c',
  'commands.c',
  'help.c',
  'parts.c',
  'convert.c',
  'explain.c',
  'input.c',
  'report.c',
  'schema.c',
  'validate.c',
)
