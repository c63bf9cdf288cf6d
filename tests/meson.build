cmocka = dependency('cmocka', required: false)
if cmocka.found()
  foreach file : run_command('sh', '-c', 'cd unit; ls test_*.c', check: false).stdout().split()
    name = file.split('.')[0]
    test(name, executable(name, 'unit' / file, dependencies: [umpire_dep, cmocka],
      build_by_default: false), timeout: 300)
  endforeach
endif

# Small programs through which the Python tests reach one layer.
foreach file : run_command('sh', '-c', 'cd probes && ls *.c', check: false).stdout().split()
  executable(file.split('.')[0], 'probes' / file, dependencies: umpire_dep, build_by_default: false)
endforeach

test('kernels', executable('test_kernels', 'kernels/harness.c', 'kernels/kernels.c',
  'kernels/operations.c', dependencies: umpire_dep, build_by_default: false), timeout: 300)
