sources = files(
  'cpu_letterbox.cpp',
  'cpu_placement.cpp',
  'detector.cpp',
  'frame_stats.cpp',
  'policy.cpp',
  'registry.cpp',
  'scheduler.cpp',
  'stream.cpp',
  'worker.cpp',
)
if have_cuda
  sources += files(
    'gpu_intake.cpp',
    'gpu_placement.cpp',
    'gpu_stages.cpp',
  )
endif
engine_parts += {'inference': sources}
