engine_tests += files('passing_test.cpp', 'zones_test.cpp')
gst_tests += files('events_test.cpp')
