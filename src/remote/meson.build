sources += files(
  'openai.c', 'prompt.c', 'protocol.c', 'refusal.c', 'remote.c', 'systemone.c', 'transport.c')
