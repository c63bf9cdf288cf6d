sources += files(
  'calibration.c', 'calibration_file.c', 'config.c', 'decide.c', 'decider.c', 'fit.c', 'hearing.c',
  'inquiry.c', 'legibility.c', 'member.c', 'planning.c', 'pooling.c', 'profile.c', 'roster.c',
  'rounds.c', 'scheduler.c', 'verdict.c', 'windows.c')
