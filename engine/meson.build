# Each folder adds its own. A part is compiled as one unit, so an edit rebuilds only its own part.
engine_parts = {}
torch_sources = []  # Those that include LibTorch.
engine_deps = []
subdir('analytics')
subdir('backends')
subdir('compiler')
subdir('core')
subdir('device')
subdir('inference')
subdir('labels')
subdir('model')
subdir('passes')
subdir('regions')
subdir('render')
subdir('sinks')
subdir('tasks')
subdir('tracing')

json_dep = libraries['nlohmann_json']
engine_deps += [
  cuda_dep,
  torch_dep,
  onnx_dep.partial_dependency(link_args: true, links: true),
  libraries['glib-2.0'],
  libraries['libhwy'],
  libraries['pangocairo'],
  dependency('threads'),
  libraries['yaml-cpp'],
  dependency('dl'),
]

loading_parts = ['exported-program', 'model', 'onnx', 'passes', 'tracing']  # They spend their time in LibTorch.
engine_libraries = {'cpu-kernels': cpu_kernels}
foreach name, sources : engine_parts
  engine_libraries += {name: static_library('gsttorch-' + name,
    sources,
    dependencies: [engine_deps, json_dep],
    include_directories: root,
    implicit_include_directories: false,
    gnu_symbol_visibility: 'hidden',
    override_options: name in loading_parts ? lightly_optimized : [],
  )}
endforeach

engine_libraries += {'onnx-reader': static_library('gsttorch-onnx-reader',
  onnx_reader_sources,
  dependencies: [cuda_dep, onnx_dep],
  include_directories: root,
  implicit_include_directories: false,
  gnu_symbol_visibility: 'hidden',
  override_options: lightly_optimized,
)}

# LibTorch's headers make these the slowest files to compile. They only call into LibTorch, so they gain nothing from
# heavy optimisation. Small units keep the rebuild after an edit short.
engine_libraries += {'libtorch': static_library('gsttorch-libtorch',
  torch_sources,
  cpp_args: torch_compile_args,
  dependencies: [cuda_dep, libraries['libhwy']],
  include_directories: root,
  implicit_include_directories: false,
  gnu_symbol_visibility: 'hidden',
  override_options: lightly_optimized + ['unity_size=6'],
)}

# The linker keeps the first copy of an inline function that it finds, so the optimised libraries come first.
engine_link_order = []
foreach name, library : engine_libraries
  engine_link_order += library
endforeach

engine_dep = declare_dependency(
  link_with: engine_link_order,
  dependencies: engine_deps,
  include_directories: root,
)
