sources += files(
  'cloud.c',
  'faults.c',
  'kubelet.c',
  'network.c',
  'store_link.c',
  'virtual_loop.c',
  'world.c',
)
