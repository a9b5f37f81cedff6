sources += files(
  'baseline.c',
  'count.c',
  'explain.c',
  'order.c',
  'plan.c',
  'planner.c',
  'preflight.c',
  'rehearsal.c',
)

subdir('workloads')
