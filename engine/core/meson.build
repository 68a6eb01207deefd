sources = files(
  'colour.cpp',
  'file_start.cpp',
  'log.cpp',
  'placement.cpp',
  'text.cpp',
  'view.cpp',
)
engine_parts += {'core': sources}
