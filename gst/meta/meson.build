common_sources += files(
  'analysis_meta.cpp',
  'filter_geometry.cpp',
  'filter_watch.cpp',
  'metadata.cpp',
  'results.cpp',
  'standard_metas.cpp',
)
