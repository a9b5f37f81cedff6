sources += files(
  'api/ca_hashes.c',
  'api/config.c',
  'api/join_configuration.c',
  'api/rules.c',
  'api/user_data.c',
  'controllers/config.c',
  'controllers/discovery.c',
  'controllers/token.c',
  'provider.c',
)

schema_files += files(
  'schemas/KubeadmConfig.yaml',
  'schemas/KubeadmConfigTemplate.yaml',
  'schemas/kubeadm_parts.yaml',
)
