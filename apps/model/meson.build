sources = files(
  'arguments.cpp',
  'cache.cpp',
  'chain.cpp',
  'export_job.cpp',
  'exporter.cpp',
  'model.cpp',
  'model_info.cpp',
  'properties.cpp',
  'refusal.cpp',
  'source.cpp',
)
app_parts += {'model': sources}
