sources += files(
  'html.c', 'html_details.c', 'html_plots.c', 'html_text.c', 'json.c', 'mistakes.c', 'readiness.c',
  'reasons.c', 'sentences.c', 'warnings.c')
