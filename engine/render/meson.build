sources = files(
  'drawing.cpp',
  'lettering.cpp',
  'redaction/bridge.cpp',
  'redaction/mask_memory.cpp',
  'redaction/masks.cpp',
  'redaction/unseen.cpp',
)
if have_cuda
  sources += files(
    'gpu_painter.cpp',
  )
endif
engine_parts += {'render': sources}
