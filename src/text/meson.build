sources += files(
  'added.c', 'bpe.c', 'charsmap.c', 'jinja.c', 'jinja_builtins.c', 'jinja_tokens.c', 'jinja_values.c',
  'lower_case.c', 'normalizer.c', 'pretokenizer.c', 'regex.c',
  'scanner.c', 'script.c', 'tokenizer.c', 'tokenizer_config.c',
  'tokenizer_decode.c', 'tokenizer_gguf.c',
  'tokenizer_json.c', 'tokens.c', 'unicode.c', 'unigram.c', 'vocabulary.c', 'wordpiece.c')
