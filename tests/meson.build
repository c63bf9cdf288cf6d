# None of this is built by default: `meson compile -C build test-programs` builds it all.
unit_tests = [
  'test_alarms',
  'test_api',
  'test_calibration',
  'test_cgroup',
  'test_error_bound',
  'test_expert_cache',
  'test_loss',
  'test_regression',
  'test_rounds',
  'test_scheduler',
  'test_script',
  'test_threshold',
  'test_windows',
]

# Small programs through which the Python tests reach one layer.
probes = [
  'checkpoint',
  'clean_state',
  'family',
  'gliner_words',
  'gradients',
  'migrate',
  'starved_server',
  'tokenize',
]

test_programs = [executable('test_kernels', 'kernels/harness.c', 'kernels/kernels.c',
  'kernels/operations.c', 'kernels/attention.c', 'kernels/recurrent.c',
  'kernels/backward.c', dependencies: umpire_dep, build_by_default: false)]
test('kernels', test_programs[0], timeout: 300)

cmocka = dependency('cmocka', required: false)
foreach name : cmocka.found() ? unit_tests : []
  program = executable(name, 'unit' / name + '.c', dependencies: [umpire_dep, cmocka],
    build_by_default: false)
  test(name, program, timeout: 300)
  test_programs += program
endforeach

foreach name : probes
  test_programs += executable(name, 'probes' / name + '.c', dependencies: umpire_dep,
    build_by_default: false)
endforeach

subdir('fuzz')
subdir('gpu')
alias_target('test-programs', umpire, test_programs)
