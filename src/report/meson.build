sources += files(
  'evaluation_html.c', 'json.c')
