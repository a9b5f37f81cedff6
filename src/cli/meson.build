sources += files(
  'command.c',
  'commands.c',
  'help.c',
  'parts.c',
)
