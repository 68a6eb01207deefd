sources = files('support.cpp')
if have_cuda
  sources += files(
    'gpu_executor.cpp',
    'gpu_weights.cpp',
    'graph_runner.cpp',
    'planned_network.cpp',
    'tuning.cpp',
  )
endif
engine_parts += {'cuda-backend': sources}
