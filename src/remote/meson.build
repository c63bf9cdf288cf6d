sources += files(
  'control_tokens.c', 'openai.c', 'prompt.c', 'protocol.c', 'refusal.c', 'remote.c',
  'systemone.c', 'transport.c')
