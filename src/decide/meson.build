sources += files(
  'auto_precision.c',
  'chunk.c', 'decide.c', 'decider.c', 'plain_question.c', 'plan.c', 'pooling.c', 'resolve.c',
  'rounds.c', 'run.c', 'runner_local.c', 'runner_remote.c', 'scheduler.c', 'shortlist.c', 'task.c',
  'tokenize.c', 'unclear_question.c', 'unreadable.c', 'verdict.c', 'windows.c')
