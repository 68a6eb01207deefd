plugin_sources += files(
  'detect.cpp',
  'lookahead.cpp',
  'processor.cpp',
  'settings.cpp',
)
