torch_sources = files(
  'aot_inductor.cpp',
  'archive.cpp',
  'convolutions.cpp',
  'cpu_fusion.cpp',
  'cpu_runner.cpp',
  'graph_passes.cpp',
  'inner_selection.cpp',
  'lowering.cpp',
  'planned_program.cpp',
  'program.cpp',
  'samples.cpp',
  'stretches.cpp',
  'torchscript.cpp',
  'torchvision.cpp',
  'torchvision_operators.cpp',
)
if have_torch_cuda
  torch_sources += files('gpu_fusion.cpp', 'gpu_runner.cpp')
else
  torch_sources += files('gpu_absent.cpp')
endif

torch_backend = static_library('gsttorch-backend',
  torch_sources,
  cpp_args: torch_compile_args,
  dependencies: [cuda_dep, libraries['libhwy']],
  include_directories: root,
  implicit_include_directories: false,
  gnu_symbol_visibility: 'hidden',
  override_options: ['unity=on'], # Each file would take half a minute to read LibTorch's headers.
)
