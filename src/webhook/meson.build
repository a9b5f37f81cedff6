sources += files(
  'certificate.c',
  'certificate_rotator.c',
  'drain_guard.c',
  'endpoint.c',
  'review.c',
  'server.c',
)
