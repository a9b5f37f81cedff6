sources += files(
  'api_server.c',
  'dry_run.c',
  'installation.c',
  'inventory.c',
  'metrics.c',
  'move.c',
  'move_set.c',
  'no_manager.c',
  'rbac.c',
  'removal.c',
  'scope.c',
  'takeover.c',
)
