sources += files(
  'config.c', 'footprint.c', 'member.c', 'names.c', 'profile.c', 'roster.c', 'selection.c')
