sources += files(
  'cloud_config.c',
  'jinja.c',
  'rules.c',
)
