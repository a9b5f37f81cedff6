sources += files(
  'apps.c',
  'disruption_budget.c',
  'event.c',
  'kinds.c',
  'lease.c',
  'node.c',
  'pod.c',
  'secret.c',
)
