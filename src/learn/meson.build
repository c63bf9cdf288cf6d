sources += files(
  'binomial.c', 'calibrator.c', 'calibrator_write.c', 'dataset_run.c', 'evaluation.c',
  'fitted_rows.c', 'folds.c', 'inputs.c', 'metrics.c', 'minimise.c', 'parallel.c',
  'question_fit.c', 'regression.c', 'threshold.c', 'train.c')
