sources += files('html.c', 'json.c', 'pair.c')
