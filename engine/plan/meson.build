subdir('cpu')

engine_sources += files(
  'arithmetic_rules.cpp',
  'lay_out.cpp',
  'layer_rules.cpp',
  'operators.cpp',
  'passes.cpp',
  'shape_rules.cpp',
  'share_memory.cpp',
  'sweeps.cpp',
  'view.cpp',
)
if have_cuda
  engine_sources += files('gpu_executor.cpp', 'gpu_weights.cpp', 'tuning.cpp')
endif
