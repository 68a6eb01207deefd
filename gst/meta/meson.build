common_sources += files(
  'analysis_meta.cpp',
  'filter_geometry.cpp',
  'filter_watch.cpp',
  'linked_analysis.cpp',
  'metadata.cpp',
  'standard_metas.cpp',
)
