simulation_test = executable('simulation_test', 'simulation_test.c', 'referee.c', 'subject.c',
  dependencies: support, build_by_default: false)
test('simulation', simulation_test, protocol: 'tap', timeout: 600)

# It reads the C library's heap, so `make soak` runs it, without the sanitizers.
executable('churn_test', 'churn_test.c', 'subject.c', dependencies: support, build_by_default: false)
