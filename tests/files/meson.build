gst_tests += files('file_source_test.cpp')
