sources += files(
  'db.c', 'decisions.c', 'export.c', 'forget.c', 'import.c', 'label_row.c', 'labels.c', 'pool.c', 'postgres.c',
  'questions.c', 'queue.c', 'schema.c', 'sqlite.c', 'upkeep.c', 'walk.c', 'writer.c')
sources += files('learning_rows.c', 'quality_rows.c', 'question_states.c', 'versions.c')
system_deps += [dependency('sqlite3', version: '>= 3.35'),
                dependency('libpq', version: '>= 14', include_type: 'system')]
