sources += files(
  'audits.c', 'drift.c', 'due.c', 'idle_time.c', 'labelled_rows.c', 'learner.c', 'learner_process.c',
  'loaded_version.c', 'loop.c', 'promotion.c', 'quality.c', 'question_metrics.c',
  'queue_teacher.c', 'refit.c', 'refresh.c', 'scratch_folder.c', 'state.c', 'ticket.c')
