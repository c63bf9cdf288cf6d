sources += files(
  'batch.c', 'binomial.c', 'calibrate.c', 'calibration_text.c', 'dataset.c', 'evaluate.c',
  'folds.c', 'inputs.c', 'labels.c', 'lesson.c', 'lines.c', 'metrics.c', 'minimise.c', 'parallel.c',
  'regression.c', 'report_html.c', 'report_json.c', 'rows.c', 'survey.c', 'table.c', 'threshold.c',
  'train.c')
