sources += files(
  'answer.c', 'dumps.c', 'fault.c', 'questions.c', 'reader.c', 'reply.c', 'request.c')
