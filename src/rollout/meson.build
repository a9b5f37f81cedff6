sources += files(
  'backoff.c',
  'progress.c',
  'rollout.c',
  'victims.c',
)
