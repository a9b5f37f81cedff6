sources += files(
  'api/binding.c',
  'api/resource_set.c',
  'provider.c',
)

schema_files += files(
  'schemas/ClusterResourceSet.yaml',
  'schemas/ClusterResourceSetBinding.yaml',
)
