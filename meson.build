project('drover', 'c',
  version: '0.2.0',
  license: 'Apache-2.0',
  meson_version: '>=0.61',
  default_options: ['c_std=c17', 'warning_level=2', 'buildtype=release'],
)

compiler = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DDROVER_VERSION="@0@"'.format(meson.project_version()),
  compiler.get_supported_arguments(
    '-Wshadow', '-Wformat=2', '-Wno-format-nonliteral', '-Wmissing-prototypes', '-Wstrict-prototypes', '-Wvla',
    '-Wno-missing-field-initializers', '-fno-plt',
  ),
  language: 'c',
)

libraries = [
  dependency('glib-2.0', version: '>=2.72'),
  dependency('jansson', version: '>=2.13'),
  dependency('libevent'),
  dependency('libevent_openssl'),
  dependency('libcurl', version: '>=7.81'),
  dependency('openssl', version: '>=3.0'),
  dependency('yaml-0.1'),
  dependency('expat'),
  dependency('sqlite3'),
  dependency('libzstd'),
  dependency('zlib'),
  compiler.find_library('m'),
]

embed = find_program('tools/embed.py')

# In layer order: a folder may include only those before it.
sources = []
schema_files = []
subdir('deploy')
subdir('src/base')
subdir('src/io')
subdir('src/schema')
subdir('src/api')
subdir('src/rollout')
subdir('src/store')
subdir('src/engine')
subdir('src/webhook')
subdir('src/controllers')
subdir('src/cloud')
subdir('src/sim')
subdir('src/providers')
subdir('src/app')
subdir('src/cli')
subdir('schemas')
subdir('examples')

headers = include_directories('src')
internals = declare_dependency(
  link_with: static_library('drover', sources, include_directories: headers, dependencies: libraries),
  include_directories: headers,
  dependencies: libraries,
)
drover = executable('drover', 'src/cli/main.c', dependencies: internals, install: true)

subdir('packaging')
subdir('tests')
