sources += files(
  'config.c', 'footprint.c', 'member.c', 'profile.c', 'roster.c', 'selection.c')
