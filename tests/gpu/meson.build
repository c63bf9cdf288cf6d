test_programs += executable('gpu_kernels', 'gpu_kernels.c', dependencies: umpire_dep,
  build_by_default: false)
if has_vulkan
  test_programs += shared_library('vulkan', 'faulty_loader.c', soversion: '1',
    dependencies: [vulkan_headers, umpire_dep.partial_dependency(compile_args: true, includes: true)],
    build_by_default: false)
endif
