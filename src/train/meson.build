sources += files(
  'base_model.c', 'epochs.c', 'first_heads.c', 'hypothesis.c', 'judge.c', 'kept_step.c', 'loss.c',
  'network.c', 'resume.c', 'safetensors_write.c', 'schedule.c', 'split.c', 'teacher.c',
  'token_rows.c', 'tune.c', 'tuned_folder.c', 'word_rows.c', 'workspace.c')
