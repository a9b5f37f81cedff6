sources += files(
  'changes.c',
  'command.c',
  'input.c',
  'options.c',
)

subdir('commands')
subdir('show')
