datadir = get_option('datadir')

# The manual and the completions are written from the program's own --help.
if meson.can_run_host_binaries()
  custom_target('manual',
    input: ['write_manual.py', 'umpire.1.in', '../models/catalogue.json'],
    output: ['umpire.1', 'umpire', '_umpire', 'umpire.fish'],
    command: [find_program('python3'), '@INPUT0@', umpire, '@INPUT1@', '@INPUT2@', '@OUTDIR@'],
    install: true,
    install_dir: [get_option('mandir') / 'man1', datadir / 'bash-completion/completions',
                  datadir / 'zsh/site-functions', datadir / 'fish/vendor_completions.d'])
endif

if host_machine.system() == 'linux'
  configure_file(input: 'umpire.service', output: 'umpire.service',
    configuration: {'bindir': get_option('prefix') / get_option('bindir')},
    install_dir: 'lib/systemd/system')
endif

install_data('alerts.yml', 'haproxy.cfg', 'kubernetes.yaml',
  install_dir: datadir / 'doc/umpire/examples')
install_subdir('../docs', install_dir: datadir / 'doc/umpire')
install_subdir('../schemas', install_dir: datadir / 'umpire')
