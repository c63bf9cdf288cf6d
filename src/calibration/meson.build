sources += files(
  'alike.c', 'calibration.c', 'calibration_file.c', 'distribution.c', 'familiarity.c',
  'file_fields.c', 'fit.c', 'fit_file.c', 'words.c')
