# What `drover demo` applies.
demo_examples = files(
  'deployment.yaml',
  'eks-node-group.yaml',
  'aws-deployment.yaml',
  'aws-pool.yaml',
  'azure-deployment.yaml',
  'azure-scale-set.yaml',
  'aks-pool.yaml',
)

sources += custom_target('demo_files',
  input: demo_examples,
  output: 'demo_files.c',
  command: [embed, '@OUTPUT@', 'demo_files', '@INPUT@'],
)
