sources += files(
  'cloud.c',
  'cluster_info.c',
  'faults.c',
  'kubelet.c',
  'network.c',
  'virtual_loop.c',
  'world.c',
)
