sources += files(
  'alternatives.c', 'bare_encoder.c', 'catch_all.c', 'chat.c', 'chat_format.c', 'chat_prompt.c',
  'chat_template.c', 'classifier.c', 'config_file.c', 'd3.c', 'decision_model.c', 'embed.c',
  'embed_folder.c', 'encoder_tokenizer.c', 'expert_timing.c', 'families.c', 'gliclass.c',
  'gliner.c', 'gliner_words.c', 'hypotheses.c', 'int8_drift.c', 'knowline.c', 'knowline_text.c',
  'laya.c', 'model.c', 'model_run.c', 'nli.c', 'sample_pass.c', 'sequence_classifier.c',
  'sequences.c', 'statement.c', 't5.c', 't5_prompt.c', 'tuned.c', 'tuned_file.c', 'vector_cache.c',
  'wording.c')
