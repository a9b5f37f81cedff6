sources += files(
  'plan.c',
  'plan_markdown.c',
  'progress.c',
  'report.c',
  'terminal.c',
)
