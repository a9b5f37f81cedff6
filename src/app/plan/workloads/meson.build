sources += files(
  'check.c',
  'findings.c',
  'groups.c',
  'inventory.c',
  'judge.c',
  'placement.c',
  'snapshot.c',
  'victims.c',
)
