sources += files(
  'checkpoint.c', 'codebook_blocks.c', 'codebooks.c', 'digest.c', 'direct_read.c', 'expert_cache.c',
  'expert_layer.c', 'file_record.c', 'gguf.c', 'loader.c', 'mapped_file.c', 'prepared.c',
  'safetensors.c', 'shards.c', 'source.c', 'tensor.c')
