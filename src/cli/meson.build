sources += files(
  'arguments.c', 'ask.c', 'ask_bars.c', 'ask_request.c', 'ask_rule.c', 'batch.c', 'bench.c',
  'calibrate.c', 'calibrate_summary.c', 'check.c', 'eval.c', 'eval_summary.c', 'help.c', 'labelled.c',
  'learn.c', 'store_versions.c',
  'models.c', 'plan.c', 'plan_experts.c', 'pull.c', 'rm.c', 'serve.c', 'store.c',
  'terminal.c', 'tune.c', 'tune_summary.c')
