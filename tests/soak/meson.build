simulation_test = executable('simulation_test',
  'chaos.c',
  'fleet_model.c',
  'invariant_checker.c',
  'mistake_profiles.c',
  'pacing_profile.c',
  'rollout_invariants.c',
  'rollout_profiles.c',
  'scenario.c',
  'simulation_test.c',
  'token_profile.c',
  'trial.c',
  'workload.c',
  dependencies: support, build_by_default: false)
test('simulation', simulation_test, protocol: 'tap', timeout: 600)

# It reads the C library's heap, so `make soak` runs it, without the sanitizers.
executable('churn_test', 'churn_test.c', 'scenario.c', dependencies: support, build_by_default: false)

test('plan_oracle',
  executable('plan_oracle_test', 'plan_oracle_test.c', 'scenario.c', 'workload.c',
    dependencies: support, build_by_default: false),
  protocol: 'tap', timeout: 600)

test('resource_set',
  executable('resource_set_test', 'resource_set_test.c', dependencies: support, build_by_default: false),
  protocol: 'tap', timeout: 600)
