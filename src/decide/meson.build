sources += files(
  'decide.c', 'decider.c', 'hearing.c', 'inquiry.c', 'legibility.c', 'planning.c', 'rounds.c',
  'scheduler.c', 'verdict.c', 'windows.c')
