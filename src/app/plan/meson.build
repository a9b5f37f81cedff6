sources += files(
  'baseline.c',
  'count.c',
  'explain.c',
  'plan.c',
  'planner.c',
  'preflight.c',
  'rehearsal.c',
)
