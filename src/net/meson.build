sources += files(
  'activations.c', 'architectures.c', 'bert.c', 'classifier_head.c', 'deberta.c', 'decoder.c',
  'decoder_config.c', 'decoder_from_gguf.c', 'decoder_from_json.c', 'decoder_load.c',
  'decoder_names.c', 'decoder_rotation.c', 'decoder_rotation_from_json.c', 'encoder.c',
  'experts.c', 'gliclass_head.c', 'laya_head.c', 'modernbert.c', 'mpnet.c', 'parameters.c',
  'post_norm.c', 'relative_bias.c', 'scorer.c', 't5.c', 'tape.c', 'trainable.c')
