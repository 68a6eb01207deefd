sources = files(
  'bins.cpp',
  'contours.cpp',
  'cpu_painter.cpp',
  'lettering.cpp',
  'overlay/canvas.cpp',
  'overlay/composer.cpp',
  'overlay/label.cpp',
  'overlay/label_format.cpp',
  'overlay/label_layout.cpp',
  'overlay/label_memory.cpp',
  'overlay/palette.cpp',
  'overlay/skeleton.cpp',
  'overlay/style.cpp',
  'overlay/trails.cpp',
  'redaction/hold.cpp',
  'redaction/outlines.cpp',
  'redaction/patches.cpp',
  'redaction/unseen.cpp',
)
if have_cuda
  sources += files(
    'gpu_painter.cpp',
  )
endif
engine_parts += {'render': sources}

# The command uses these too, so they are a part that needs no library.
engine_parts += {'masks': files(
  'redaction/bridge.cpp',
  'redaction/camera_motion.cpp',
  'redaction/mask_planner.cpp',
  'redaction/merging.cpp',
  'redaction/sightings.cpp',
  'redaction/track_ends.cpp',
)}
