sources += files(
  'calibration.c', 'calibration_file.c', 'distribution.c', 'fit.c')
