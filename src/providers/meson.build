# The one list of providers. Each NAME is a folder that defines the table NAME_provider.
providers = [
  'aws',
  'azure',
  'kubeadm',
  'addons',
  'ipam',
]

tables = ['core_provider']
sources += files('core.c')
foreach name : providers
  subdir(name)
  tables += name + '_provider'
endforeach

# It has no table, as it serves whichever kinds the others leave.
subdir('fake')

sources += configure_file(input: 'list.c.in', output: 'list.c',
  configuration: {'TABLES': ', '.join(tables), 'ADDRESSES': '&' + ', &'.join(tables)})
