sources = files(
  'drawing.cpp',
  'lettering.cpp',
  'redaction/bridge.cpp',
  'redaction/hold.cpp',
  'redaction/patches.cpp',
  'redaction/unseen.cpp',
)
if have_cuda
  sources += files(
    'gpu_painter.cpp',
  )
endif
engine_parts += {'render': sources}
