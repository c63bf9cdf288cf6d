sources += files(
  'checkpoint.c', 'digest.c', 'gguf.c', 'loader.c', 'prepared.c', 'safetensors.c', 'shards.c',
  'source.c', 'tensor.c')
