sources += files(
  'aggregate.c',
  'controller.c',
  'kubeconfig.c',
  'providers.c',
  'status.c',
)
