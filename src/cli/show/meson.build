sources += files(
  'plan.c',
  'plan_markdown.c',
  'plan_workloads.c',
  'progress.c',
  'report.c',
  'terminal.c',
)
