sources += files(
  'plan.c',
  'progress.c',
  'report.c',
  'terminal.c',
)
