gst_tests += files(
  'base/filter_test.cpp',
  'camera/element_test.cpp',
  'classify/classify_test.cpp',
  'detect/flow_test.cpp',
  'detect/formats_test.cpp',
  'detect/live_test.cpp',
  'detect/log_test.cpp',
  'detect/properties_test.cpp',
  'detect/swap_test.cpp',
  'detect/tiles_test.cpp',
  'detect/views_test.cpp',
  'detect/within_test.cpp',
  'files/file_source_test.cpp',
  'meta/cuda_filters_test.cpp',
  'meta/edits_test.cpp',
  'meta/results_test.cpp',
  'meta/shapes_test.cpp',
  'overlay/drawing_test.cpp',
  'overlay/redaction_test.cpp',
  'overlay/redaction_filters_test.cpp',
  'overlay/redaction_gaps_test.cpp',
  'publish/pipe_test.cpp',
  'track/elements_test.cpp',
  'zones/events_test.cpp',
)
if have_cuda
  gst_tests += files('detect/gpu_faults_test.cpp')
endif
