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
subdir('render')
subdir('sinks')
subdir('tasks')

json_dep = libraries['nlohmann_json']
engine_deps += [
  cuda_dep,
  torch_dep,
  libraries['glib-2.0'],
  libraries['libhwy'],
  libraries['pangocairo'],
  dependency('threads'),
  libraries['yaml-cpp'],
  dependency('dl'),
]

torch_backend = static_library('gsttorch-backend',
  torch_sources,
  cpp_args: torch_compile_args,
  dependencies: [cuda_dep, libraries['libhwy']],
  include_directories: root,
  implicit_include_directories: false,
  gnu_symbol_visibility: 'hidden',
)

engine_libraries = [torch_backend, cpu_kernels]
foreach name, sources : engine_parts
  engine_libraries += static_library('gsttorch-' + name,
    sources,
    dependencies: [engine_deps, json_dep],
    include_directories: root,
    implicit_include_directories: false,
    gnu_symbol_visibility: 'hidden',
  )
endforeach

engine_dep = declare_dependency(
  link_with: engine_libraries,
  dependencies: engine_deps,
  include_directories: root,
)
