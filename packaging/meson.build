datadir = get_option('datadir')
generated = [
  ['drover.1', ['manual'], get_option('mandir') / 'man1'],
  ['drover', ['completion', 'bash'], datadir / 'bash-completion/completions'],
  ['_drover', ['completion', 'zsh'], datadir / 'zsh/site-functions'],
  ['drover.fish', ['completion', 'fish'], datadir / 'fish/vendor_completions.d'],
]
installed = [drover]
foreach file : generated
  installed += custom_target(output: file[0], command: [drover, file[1]], capture: true,
    install: true, install_dir: file[2])
endforeach

# Ninja's default target would link every test too.
alias_target('product', installed)

install_data('drover.service', install_dir: 'lib/systemd/system')
install_subdir(meson.project_source_root() / 'docs', install_dir: datadir / 'doc/drover')
install_subdir(meson.project_source_root() / 'examples', install_dir: datadir / 'doc/drover',
  exclude_files: 'meson.build')
install_subdir(meson.project_source_root() / 'scripts', install_dir: datadir / 'doc/drover',
  exclude_directories: '__pycache__')
install_data('../README.md', '../CHANGELOG.md', install_dir: datadir / 'doc/drover')
install_data('../LICENSE', rename: 'copyright', install_dir: datadir / 'doc/drover')
