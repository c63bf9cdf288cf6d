sources += files(
  'batch.c', 'dataset.c', 'labels.c', 'lines.c', 'rows.c', 'table.c')
