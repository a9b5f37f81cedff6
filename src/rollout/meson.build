sources += files(
  'backoff.c',
  'batches.c',
  'holds.c',
  'progress.c',
  'projection.c',
  'rollout.c',
  'victims.c',
)
