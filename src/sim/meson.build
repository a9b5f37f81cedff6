sources += files(
  'azure/agent_pools.c',
  'azure/catalog.c',
  'azure/fleet.c',
  'azure/instances.c',
  'azure/operations.c',
  'azure/scale_sets.c',
  'azure/server.c',
  'faults.c',
  'network.c',
  'virtual_loop.c',
  'world.c',
  'store_link.c',
)
