sources += files(
  'binomial.c', 'calibrate.c', 'calibration_text.c', 'evaluate.c', 'folds.c', 'inputs.c',
  'lesson.c', 'metrics.c', 'minimise.c', 'parallel.c', 'regression.c', 'survey.c', 'threshold.c',
  'train.c')
