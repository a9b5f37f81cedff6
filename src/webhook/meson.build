sources += files(
  'certificate.c',
  'certificate_rotator.c',
  'drain_guard.c',
  'endpoint.c',
  'live_lists.c',
  'review.c',
  'server.c',
)
