common_sources += files(
  'analysis_meta.cpp',
  'attribute_links.cpp',
  'filter_geometry.cpp',
  'filter_watch.cpp',
  'linked_analysis.cpp',
  'linked_export.cpp',
  'mask_entries.cpp',
  'metadata.cpp',
  'newer_analytics.cpp',
  'relation_meta.cpp',
  'standard_metas.cpp',
  'standard_regions.cpp',
)
