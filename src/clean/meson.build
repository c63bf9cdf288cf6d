sources += files(
  'ascii.c', 'clean.c', 'cld2.cc', 'emoji.c', 'history.c', 'html_detect.c', 'html_elements.c',
  'html_parse.c', 'html_render.c', 'html_style.c', 'invisible.c', 'language.c', 'mime.c',
  'mime_encodings.c', 'signature.c', 'xml_memory.c')
system_deps += [dependency('libxml-2.0', include_type: 'system'), cc.find_library('cld2')]
