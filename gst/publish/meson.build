plugin_sources += files('broker_output.cpp', 'camera_states.cpp', 'publish.cpp', 'run_watch.cpp')
