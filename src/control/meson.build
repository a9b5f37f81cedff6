sources += files(
  'core/common.c',
  'core/pool_member.c',
  'rollout/arithmetic.c',
  'rollout/pacing.c',
  'rollout/progress.c',
)
