gst_tests += files(
  'flow_test.cpp',
  'formats_test.cpp',
  'live_test.cpp',
  'mask_test.cpp',
  'pipe_test.cpp',
  'properties_test.cpp',
  'redaction_filters_test.cpp',
  'redaction_gaps_test.cpp',
  'results_test.cpp',
  'surroundings_test.cpp',
  'swap_test.cpp',
  'views_test.cpp',
)
