plugin_sources += files(
  'detect.cpp',
  'fifo.cpp',
  'flow.cpp',
  'lookahead.cpp',
  'model_slot.cpp',
  'report.cpp',
  'settings.cpp',
  'stats_timer.cpp',
)
