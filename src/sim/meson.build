sources += files(
  'faults.c',
  'network.c',
  'virtual_loop.c',
  'world.c',
  'store_link.c',
)
