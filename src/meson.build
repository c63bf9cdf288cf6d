src_include = include_directories('.')

subdir('ops')

sources = files(run_command('find', '.', '(', '-name', '*.c', '-o', '-name', '*.cc', ')', '!', '-name', 'main.c', '!', '-path', '*/x86/*', '!', '-path', '*/arm/*', check: true).stdout().split())

embed = find_program('../scripts/embed')
foreach name, pattern : {'model_data': '../models/*.json', 'web_files': 'server/playground/* ../schemas/*.json'}
  sources += custom_target(name,
    input: files(run_command('sh', '-c', 'ls -d ../meson.build ' + pattern, check: false).stdout().split()),
    output: name + '.c',
    command: [embed, '@OUTPUT@', name, '@INPUT@'])
endforeach

umpire_library = static_library('umpire', sources, link_with: vector_kernels, dependencies: system_deps)
umpire_dep = declare_dependency(link_with: umpire_library, include_directories: src_include,
  dependencies: system_deps)
