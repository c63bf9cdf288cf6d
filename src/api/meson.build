sources += files(
  'answer.c', 'batch_split.c', 'dumps.c', 'fault.c', 'questions.c', 'reader.c', 'reply.c',
  'request.c')
