sources += files(
  'api/binding.c',
  'api/resource_set.c',
  'api/source.c',
  'controllers/binding.c',
  'controllers/resource_set.c',
  'controllers/source.c',
  'provider.c',
)

schema_files += files(
  'schemas/ClusterResourceSet.yaml',
  'schemas/ClusterResourceSetBinding.yaml',
)
