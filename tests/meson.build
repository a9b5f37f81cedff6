# Each is a GTest program in PATH_test.c. The folders follow src/, and scenario/ runs all of drover.
unit_tests = [
  'api/admission',
  'api/convert',
  'base/message',
  'base/tree',
  'base/yaml',
  'engine/engine',
  'engine/packed',
  'io/io',
  'providers/aws/aws_client',
  'providers/azure/azure_client',
  'providers/azure/azure_traffic',
  'providers/provider_table',
  'rollout/projection',
  'rollout/rollout',
  'scenario/aws/aws_bootstrap',
  'scenario/aws/aws_fields',
  'scenario/aws/aws_import',
  'scenario/aws/aws_machine',
  'scenario/aws/aws_pool',
  'scenario/aws/aws_rollout',
  'scenario/aws/eks_import',
  'scenario/aws/eks_nodegroup',
  'scenario/azure/azure_aks',
  'scenario/azure/azure_fields',
  'scenario/azure/azure_import',
  'scenario/azure/azure_machine',
  'scenario/azure/azure_ownership',
  'scenario/azure/azure_scale_set',
  'scenario/cluster',
  'scenario/deployment',
  'scenario/deployment_fields',
  'scenario/drain',
  'scenario/fleet',
  'scenario/gate',
  'scenario/health',
  'scenario/order',
  'scenario/orphan',
  'scenario/plan',
  'scenario/plan_deletion',
  'scenario/plan_drift',
  'scenario/plan_workloads',
  'scenario/policy',
  'scenario/pool',
  'scenario/pool_policy',
  'scenario/preflight',
  'scenario/fixture',
  'scenario/spread',
  'scenario/wakeups',
  'scenario/workloads',
  'store/embedded_store',
  'store/history',
  'store/kube_store',
  'store/kubeconfig',
  'store/prefetching_store',
  'store/store_contract',
  'webhook/certificate',
]

test_support = files(
  'support/aws_fixture.c',
  'support/eks_fixture.c',
  'support/web.c',
  'support/azure_fixture.c',
  'support/azure_wire.c',
  'support/garbage_collector.c',
  'support/fixture.c',
  'support/importing.c',
  'support/planning.c',
  'support/pod_controllers.c',
  'support/store_link.c',
)
support = declare_dependency(
  link_with: static_library('support', test_support, dependencies: internals, build_by_default: false),
  include_directories: include_directories('.', 'support'),
  dependencies: internals,
)

foreach path : unit_tests
  name = path.split('/')[-1]
  program = executable(name + '_test', path + '_test.c',
    dependencies: support, build_by_default: false)
  test(name, program, protocol: 'tap', timeout: 600,
    env: {'G_TEST_SRCDIR': meson.project_source_root(), 'AWS_EC2_METADATA_DISABLED': 'true'})
endforeach

# drover with a planted bug, for the tests that hold `apply` to its plan. --wrap needs whole objects.
if not get_option('b_lto')
  executable('undercounting_drover', '../src/cli/main.c', 'planted/undercount.c', dependencies: internals,
    link_args: ['-Wl,--wrap=plan_from_state', '-Wl,--wrap=plan_from_server'])
endif

subdir('fuzz')
subdir('soak')
