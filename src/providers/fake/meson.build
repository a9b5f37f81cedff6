sources += files(
  'fake.c',
  'pool.c',
  'service.c',
)
