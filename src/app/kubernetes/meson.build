sources += files(
  'api_server.c',
  'installation.c',
  'metrics.c',
  'move_set.c',
  'no_manager.c',
  'removal.c',
  'scope.c',
  'takeover.c',
)
