sources += files(
  'api/kinds.c',
  'provider.c',
)

schema_files += files(
  'schemas/IPAddress.yaml',
  'schemas/IPAddressClaim.yaml',
  'schemas/ipam_parts.yaml',
)
