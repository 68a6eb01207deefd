plugin_sources += files(
  'classify.cpp',
  'processor.cpp',
  'settings.cpp',
)
