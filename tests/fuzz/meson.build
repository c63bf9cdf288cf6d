# With libFuzzer when tests/fuzz/run set the build up; else with a main() that replays files.
foreach name : ['calibration', 'clean_state', 'gguf', 'request', 'rows', 'safetensors', 'statement',
                'template', 'tokenizer', 'tuned']
  test_programs += executable(name, name + '.c', 'fuzz.c', fuzzing ? [] : 'replay.c',
    link_args: fuzzing ? '-fsanitize=fuzzer' : [],
    dependencies: umpire_dep, build_by_default: false)
endforeach
