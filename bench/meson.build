meters = []

meters += executable('pipeline-meter', 'pipeline_meter.cpp',
  dependencies: [gst_deps, json_dep],
  include_directories: root,
)

meters += executable('tracker-meter', 'tracker_meter.cpp',
  dependencies: [engine_dep, gst_deps],
  link_with: gst_common,
  link_language: 'cpp',
)

meters += executable('meta-meter', 'meta_meter.cpp',
  dependencies: [engine_dep, gst_deps],
  link_with: gst_common,
  link_language: 'cpp',
)

meters += executable('decoding-meter', 'decoding_meter.cpp',
  dependencies: engine_dep,
  link_language: 'cpp',
  implicit_include_directories: false,
)

meters += executable('model-meter', 'model_meter.cpp',
  dependencies: [engine_dep, json_dep],
  link_with: samples,
  link_language: 'cpp',
  implicit_include_directories: false,
  override_options: test_options,
)

meters += executable('overlay-meter', 'overlay_meter.cpp',
  dependencies: engine_dep,
  link_with: samples,
  link_language: 'cpp',
  implicit_include_directories: false,
)

if have_cuda
  meters += executable('stage-meter', 'stage_meter.cpp',
    dependencies: [engine_dep, json_dep],
    link_with: samples,
    link_language: 'cpp',
    implicit_include_directories: false,
    override_options: test_options,
  )
endif

alias_target('meters', meters)  # What ./run bench builds.
