sources += files(
  'certificate.c',
  'drain_guard.c',
  'endpoint.c',
  'keeper.c',
  'review.c',
  'server.c',
)
