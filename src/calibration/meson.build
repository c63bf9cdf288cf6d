sources += files(
  'alike.c', 'calibration.c', 'calibration_file.c', 'distribution.c', 'familiarity.c',
  'fit.c', 'words.c')
