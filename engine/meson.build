# Each folder adds its own.
engine_sources = files('file_start.cpp', 'text.cpp')
engine_deps = []
subdir('analysis')
subdir('batch')
subdir('decode')
subdir('device')
subdir('image')
subdir('model')
subdir('plan')
subdir('publish')
subdir('redaction')
subdir('track')
subdir('zones')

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

engine_library = static_library('gsttorch-engine',
  engine_sources,
  dependencies: [engine_deps, json_dep],
  include_directories: root,
  implicit_include_directories: false,
  gnu_symbol_visibility: 'hidden',
)

engine_dep = declare_dependency(
  link_with: [engine_library, torch_backend, cpu_kernels],
  dependencies: engine_deps,
  include_directories: root,
)
