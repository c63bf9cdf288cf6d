sources += files(
  'chat.c', 'chat_format.c', 'chat_prompt.c', 'config_file.c', 'embed.c', 'embed_folder.c',
  'gliner.c', 'gliner_words.c', 'laya.c', 'memo.c', 'model.c', 'sample_pass.c', 'sequences.c', 't5.c', 't5_prompt.c',
  'wording.c')
