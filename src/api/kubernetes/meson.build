sources += files(
  'event.c',
  'kinds.c',
  'lease.c',
  'node.c',
  'pod.c',
  'secret.c',
)
