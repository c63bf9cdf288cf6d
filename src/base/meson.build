sources += files(
  'arena.c', 'buffer.c', 'cgroup.c', 'error.c', 'fields.c', 'file.c', 'host.c', 'json.c', 'log.c',
  'log_output.c', 'mem.c', 'sha256.c', 'size_text.c')
