sources += files(
  'azure/call.c',
  'azure/credentials.c',
  'azure/keys.c',
  'azure/reply.c',
  'azure/service.c',
  'azure/throttle.c',
  'azure/token.c',
  'retry.c',
  'tags.c',
  'tenancy.c',
)
