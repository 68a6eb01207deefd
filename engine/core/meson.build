sources = files(
  'colour.cpp',
  'file_start.cpp',
  'frame_analysis.cpp',
  'frame_transform.cpp',
  'homography.cpp',
  'log.cpp',
  'nms.cpp',
  'object_geometry.cpp',
  'overlapping_pairs.cpp',
  'parents.cpp',
  'run_length.cpp',
  'text.cpp',
  'view.cpp',
)
engine_parts += {'core': sources}
