schema_files += files(
  'Cluster.yaml',
  'Machine.yaml',
  'MachineDeployment.yaml',
  'MachineDrainRule.yaml',
  'MachineHealthCheck.yaml',
  'MachinePool.yaml',
  'MachineSet.yaml',
  'Secret.yaml',
  'bootstrap_parts.yaml',
  'common.yaml',
  'machine_parts.yaml',
)

sources += custom_target('schemas',
  input: schema_files,
  output: 'schemas.c',
  command: [embed, '@OUTPUT@', 'schema_files', '@INPUT@'],
)
