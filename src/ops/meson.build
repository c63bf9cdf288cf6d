sources += files(
  'adamw.c', 'attention.c', 'attention_backward.c', 'attention_distances.c',
  'backward_rows.c', 'balance.c', 'convolution.c', 'delta_rule.c', 'engine.c',
  'kernels.c', 'linear.c', 'matmul.c', 'narrow.c', 'panels.c', 'pass.c', 'peak.c', 'plain.c',
  'pool.c', 'precision.c', 'routing.c', 'rows.c', 'scaling.c')

# The back ends.
sources += files('cpu.c', 'devices.c', 'dispatch.c', 'gpu_check.c')
subdir('vulkan')

# Each instruction set is compiled with its own flags; kernels.c chooses among them at run time.
instruction_sets = {
  'x86_64': {
    'x86/avx2': ['-mavx2', '-mfma'],
    'x86/avx_vnni': ['-mavx2', '-mfma', '-mavxvnni'],
    'x86/avx512': ['-mavx512f', '-mavx512bw', '-mfma'],
    'x86/avx512_vnni': ['-mavx512f', '-mavx512bw', '-mfma', '-mavx512vnni', '-mprfchw'],
    'x86/avx512_zen': ['-mavx512f', '-mavx512bw', '-mfma', '-mavx512vnni', '-mprfchw'],
  },
  'aarch64': {
    'arm/neon': [],
    'arm/neon_dot': ['-march=armv8.2-a+dotprod'],
  },
}

# No fuzz target runs a kernel, and instrumenting their unrolled loops takes minutes.
sanitizer_flags = fuzzing ? ['-fno-sanitize=all'] : []

# AddressSanitizer checks each access. Checking each pointer too makes a pass four times as slow.
if get_option('b_sanitize').contains('address')
  sanitizer_flags += ['-O2', '-fno-sanitize=pointer-overflow,null,alignment,object-size']
endif

vector_kernels = []
foreach name, flags : instruction_sets.get(host_machine.cpu_family(), {})
  vector_kernels += static_library(name.underscorify(), name + '.c',
    c_args: flags + sanitizer_flags, include_directories: src_include)
endforeach
