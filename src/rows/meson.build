system_deps += dependency('iconv')
sources += files(
  'batch.c', 'dataset.c', 'header.c', 'json_rows.c', 'label_studio.c', 'labels.c', 'lines.c',
  'pick.c', 'questions_file.c', 'record.c', 'row.c', 'rows.c', 'state_columns.c', 'table.c', 'text_input.c')
