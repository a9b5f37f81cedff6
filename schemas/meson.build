schema_files = files(
  'common.yaml',
  'machine_parts.yaml',
  'Cluster.yaml',
  'Machine.yaml',
  'MachineDeployment.yaml',
  'MachineDrainRule.yaml',
  'MachineHealthCheck.yaml',
  'MachinePool.yaml',
  'MachineSet.yaml',
)

sources += custom_target('schemas',
  input: schema_files,
  output: 'schemas.c',
  command: [embed, '@OUTPUT@', 'schema_files', '@INPUT@'],
)
