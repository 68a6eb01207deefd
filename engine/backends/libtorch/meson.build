torch_sources += files(
  'aot_inductor.cpp',
  'archive.cpp',
  'convolutions.cpp',
  'cpu_fusion.cpp',
  'cpu_runner.cpp',
  'fallback_subgraphs.cpp',
  'graph_passes.cpp',
  'lowering.cpp',
  'planned_program.cpp',
  'program.cpp',
  'samples.cpp',
  'torchvision_operators.cpp',
)
if have_torch_cuda
  torch_sources += files('gpu_fusion.cpp', 'gpu_runner.cpp')
else
  torch_sources += files('gpu_absent.cpp')
endif
