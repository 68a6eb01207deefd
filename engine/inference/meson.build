sources = files(
  'cpu_device.cpp',
  'cpu_filtering.cpp',
  'cpu_letterbox.cpp',
  'crop_view.cpp',
  'crops.cpp',
  'frame_stats.cpp',
  'input_writer.cpp',
  'model_slot.cpp',
  'policy.cpp',
  'registry.cpp',
  'scheduler.cpp',
  'session.cpp',
  'shared_model.cpp',
  'stream.cpp',
  'worker.cpp',
)
if have_cuda
  sources += files(
    'frame_uploader.cpp',
    'gpu_device.cpp',
    'gpu_stages.cpp',
  )
endif
engine_parts += {'inference': sources}
