sources += files(
  'embedded/catalog.c',
  'embedded/embedded.c',
  'embedded/eviction.c',
  'embedded/lifecycle.c',
  'embedded/lock.c',
  'embedded/secrets.c',
  'embedded/state_file.c',
  'embedded/verbs.c',
)
