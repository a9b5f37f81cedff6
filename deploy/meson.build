sources += custom_target('deploy',
  input: ['inventory.yaml', 'manager.yaml', 'no-manager-rbac.yaml', 'rights.yaml'],
  output: 'deploy.c',
  command: [embed, '@OUTPUT@', 'deploy_files', '@INPUT@'],
)
