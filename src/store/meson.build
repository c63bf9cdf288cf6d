sources += files('db.c', 'postgres.c', 'questions.c', 'schema.c', 'sqlite.c')
sources += files('learning_rows.c', 'quality_rows.c', 'question_states.c', 'versions.c')
system_deps += [dependency('sqlite3', version: '>= 3.35'),
                dependency('libpq', version: '>= 14', include_type: 'system')]
