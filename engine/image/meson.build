engine_sources += files(
  'colour.cpp',
  'cpu_letterbox.cpp',
  'drawing.cpp',
  'geometry.cpp',
  'lettering.cpp',
  'masks.cpp',
)
if have_cuda
  engine_sources += files(
    'gpu_painter.cpp',
  )
endif
