sources += files(
  'cache.c', 'catalogue.c', 'client.c', 'download.c', 'hub.c', 'inventory.c', 'listing.c',
  'places.c', 'pull.c', 'remove.c', 'shared_blob.c', 'snapshot.c', 'source.c', 'tree.c',
  'verify.c')
