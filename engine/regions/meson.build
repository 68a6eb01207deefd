sources = files(
  'footprint.cpp',
  'joining.cpp',
  'merge.cpp',
  'parents.cpp',
  'plan.cpp',
  'region.cpp',
  'results.cpp',
  'tiling.cpp',
)
engine_parts += {'regions': sources}
