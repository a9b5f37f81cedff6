sources += files(
  'certificate.c',
  'endpoint.c',
  'keeper.c',
  'review.c',
  'server.c',
)
