# The examples link only with GStreamer, as a user's program would.
for_tests = get_option('tests').allowed()

if add_languages('c', native: false, required: false)
  executable('pad-probe', 'pad_probe.c', dependencies: libraries['gstreamer-analytics-1.0'], build_by_default: for_tests)
  executable('details', 'details.c',
    dependencies: [libraries['gstreamer-analytics-1.0'], libraries['gstreamer-video-1.0']],
    build_by_default: for_tests,
  )
endif

executable('multi-camera', 'cameras/main.cpp',
  dependencies: [libraries['gstreamer-1.0'], dependency('dl')],
  override_options: ['optimization=0'],
  build_by_default: for_tests,
)
