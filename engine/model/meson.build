subdir('torch')

engine_sources += files(
  'batching.cpp',
  'description.cpp',
  'difference.cpp',
  'model.cpp',
  'model_file.cpp',
  'package.cpp',
  'planning.cpp',
  'selection.cpp',
  'traced_input.cpp',
)
if have_cuda
  engine_sources += files('gpu_planning.cpp', 'graph_runner.cpp', 'planned_network.cpp')
endif
