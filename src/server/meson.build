sources += files(
  'access.c', 'address.c', 'body.c', 'connection.c', 'decisions.c', 'exchange.c', 'files.c',
  'headers.c', 'http.c', 'keys.c', 'metrics.c', 'notify.c', 'recording.c', 'reviews.c', 'store_metrics.c',
  'routes.c', 'server.c', 'service.c',
  'settings.c', 'workers.c')
