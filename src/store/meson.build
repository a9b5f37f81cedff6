sources += files(
  'embedded/catalog.c',
  'embedded/direct.c',
  'embedded/embedded.c',
  'embedded/eviction.c',
  'embedded/lifecycle.c',
  'embedded/lock.c',
  'embedded/secrets.c',
  'embedded/state_file.c',
  'embedded/verbs.c',
  'call.c',
  'embedded/rows.c',
  'embedded/sql.c',
)

sources += files(
  'kube/catalog.c',
  'kube/client.c',
  'kube/credentials.c',
  'kube/kube_store.c',
  'kube/kubeconfig.c',
  'kube/lease.c',
  'kube/pager.c',
  'kube/resource.c',
  'kube/status.c',
  'kube/verbs.c',
  'kube/watch.c',
  'kube/watch_stream.c',
)
