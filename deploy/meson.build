sources += custom_target('deploy',
  input: ['manager.yaml', 'no-manager-rbac.yaml'],
  output: 'deploy.c',
  command: [embed, '@OUTPUT@', 'deploy_files', '@INPUT@'],
)
