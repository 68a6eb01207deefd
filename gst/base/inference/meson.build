plugin_sources += files(
  'buffer_mapper.cpp',
  'element.cpp',
  'fifo.cpp',
  'model_info.cpp',
  'notices.cpp',
  'run.cpp',
  'settings.cpp',
  'source_task.cpp',
  'stats.cpp',
  'stats_timer.cpp',
  'submitter.cpp',
  'within_guard.cpp',
)
