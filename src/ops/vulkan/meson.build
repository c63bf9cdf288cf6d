# Only Vulkan's headers are needed: its loader is opened at run time.
vulkan = dependency('vulkan', version: '>= 1.3.216', required: get_option('vulkan'))
glslang = find_program(get_option('glslang'), required: get_option('vulkan'))

if not vulkan.found() or not glslang.found()
  sources += files('absent.c')
  has_vulkan = false
  subdir_done()
endif

has_vulkan = true
sources += files('attention.c', 'backend.c', 'delta_rule.c', 'device.c', 'library.c', 'linear.c',
  'memory.c', 'open.c', 'operands.c', 'recorder.c', 'weights.c')
vulkan_headers = [vulkan.partial_dependency(compile_args: true, includes: true),
                  cc.find_library('dl', required: false)]
system_deps += vulkan_headers

compile_shader = [glslang, '--quiet', '--target-env', 'vulkan1.1']
shader_names = ['attention', 'delta_rule', 'elementwise', 'narrow', 'normalize', 'product', 'rotate']

# It prints "Glslang Version: 11:16.6.0".
if run_command(glslang, '--version', check: true).stdout().split()[2].split(':')[-1].version_compare('>= 13')
  shader_names += 'product_cooperative'
else
  message('Cooperative matrices are left out: they need glslang 13 or later (-Dglslang=PATH).')
endif

shaders = []
foreach name : shader_names
  shaders += custom_target(name + '.spv', input: 'shaders' / name + '.comp', output: name + '.spv',
    depfile: name + '.spv.d',
    command: [compile_shader, '--depfile', '@DEPFILE@', '@INPUT@', '-o', '@OUTPUT@'])
endforeach
sources += custom_target('embedded_shaders', input: shaders, output: 'embedded_shaders.c',
  command: [find_program('../../../scripts/embed'), '@OUTPUT@', 'embedded_shaders', '@INPUT@'])
