# Each name is a GTest program in tests/unit/NAME_test.c.
unit_tests = [
  'aws_client',
  'aws_fields',
  'aws_machine',
  'aws_pool',
  'aws_rollout',
  'deployment',
  'deployment_fields',
  'drain',
  'fleet',
  'gate',
  'health',
  'policy',
  'pool',
  'pool_policy',
  'rollout',
  'azure_aks',
  'azure_client',
  'azure_fields',
  'azure_ownership',
  'azure_scale_set',
  'azure_traffic',
  'certificate',
  'engine',
  'io',
  'message',
  'kube_store',
  'kubeconfig',
  'embedded_store',
  'plan',
  'rig',
  'spread',
  'store_contract',
  'admission',
  'convert',
  'tree',
  'yaml',
]

test_support = files(
  'support/aws_rig.c',
  'support/web.c',
  'support/azure_rig.c',
  'support/azure_wire.c',
  'support/garbage_collector.c',
  'support/rig.c',
)
support = declare_dependency(
  link_with: static_library('support', test_support, dependencies: internals, build_by_default: false),
  include_directories: include_directories('.', 'support'),
  dependencies: internals,
)

foreach name : unit_tests
  program = executable(name + '_test', 'unit' / name + '_test.c',
    dependencies: support, build_by_default: false)
  test(name, program, protocol: 'tap', timeout: 600,
    env: {'G_TEST_SRCDIR': meson.project_source_root(), 'AWS_EC2_METADATA_DISABLED': 'true'})
endforeach

subdir('fuzz')
subdir('soak')
