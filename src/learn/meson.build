sources += files(
  'baselines.c', 'binomial.c', 'calibrator.c', 'calibrator_write.c', 'candidates.c', 'dataset_run.c',
  'evaluation.c', 'evidence_table.c', 'familiar_rows.c', 'fitted_rows.c',
  'folds.c', 'inputs.c', 'kept_evidence.c',
  'label_check.c', 'leader.c', 'long_states.c', 'metrics.c', 'minimise.c', 'parallel.c', 'question_fit.c',
  'regression.c', 'replacement.c', 'scarce_options.c', 'threshold.c', 'train.c', 'training.c',
  'vocabulary.c', 'word_model.c')
