sources += files(
  'backoff.c',
  'batches.c',
  'progress.c',
  'projection.c',
  'rollout.c',
  'victims.c',
)
