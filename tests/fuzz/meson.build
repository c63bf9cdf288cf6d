# With libFuzzer when tests/fuzz/run set the build up; else with a main() that replays files.
guided = get_option('c_args').contains('-fsanitize=fuzzer-no-link')

foreach name : ['calibration', 'gguf', 'request', 'rows', 'safetensors', 'tokenizer']
  test_programs += executable(name, name + '.c', 'fuzz.c', guided ? [] : 'replay.c',
    link_args: guided ? '-fsanitize=fuzzer' : [],
    dependencies: umpire_dep, build_by_default: false)
endforeach
