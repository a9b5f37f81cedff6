sources += files(
  'backoff.c',
  'progress.c',
  'projection.c',
  'rollout.c',
  'victims.c',
)
