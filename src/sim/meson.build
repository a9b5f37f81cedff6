sources += files(
  'cloud.c',
  'faults.c',
  'kubelet.c',
  'network.c',
  'virtual_loop.c',
  'world.c',
)
