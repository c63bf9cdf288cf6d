src_include = include_directories('.')

# Each layer depends only on those before it.
sources = []
foreach layer : ['base', 'api', 'clean', 'ops', 'weights', 'text', 'net', 'family', 'remote', 'hub',
                 'calibration', 'roster', 'decide', 'rows', 'store', 'learn', 'train', 'report',
                 'review', 'server', 'cli']
  subdir(layer)
endforeach

# Compiled in, so that the program runs from any folder.
embedded = {
  'embedded_models': files('../models/catalogue.json', '../models/chat-formats.json'),
  'embedded_report': files('report/report.css'),
  'embedded_store_schemas': files('store/schema-1.sql'),
  'embedded_wordings': files(
    '../models/wordings/chat.json', '../models/wordings/d3.json',
    '../models/wordings/embed.json', '../models/wordings/knowline.json',
    '../models/wordings/nli.json',
    '../models/wordings/remote.json', '../models/wordings/t5.json'),
  'embedded_web': files(
    'server/playground/answers.js', 'server/playground/common.css', 'server/playground/daemon.js',
    'server/playground/dom.js', 'server/playground/drafts.js', 'server/playground/icon.svg',
    'server/playground/index.html', 'server/playground/jobs.js',
    'server/playground/playground.css', 'server/playground/playground.js',
    'server/playground/presets.json', 'server/playground/questions.js',
    'server/playground/request.js', 'server/playground/settings.js',
    'server/review-page/content.js', 'server/review-page/items.js', 'server/review-page/options.js',
    'server/review-page/outbox.js', 'server/review-page/plot.js', 'server/review-page/quality.js',
    'server/review-page/queue.js', 'server/review-page/review.css',
    'server/review-page/review.html', 'server/review-page/review.js',
    '../schemas/calibration.schema.json', '../schemas/catalogue.schema.json',
    '../schemas/config.schema.json', '../schemas/openapi.json', '../schemas/remote.schema.json',
    '../schemas/reply.schema.json', '../schemas/request.schema.json',
    '../schemas/review.schema.json', '../schemas/server.schema.json', '../schemas/tuned.schema.json'),
}
embed = find_program('../scripts/embed')
foreach name, inputs : embedded
  sources += custom_target(name, input: inputs, output: name + '.c',
    command: [embed, '@OUTPUT@', name, '@INPUT@'])
endforeach

umpire_library = static_library('umpire', sources, link_with: vector_kernels, dependencies: system_deps)
umpire_dep = declare_dependency(link_with: umpire_library, include_directories: src_include,
  dependencies: system_deps)
