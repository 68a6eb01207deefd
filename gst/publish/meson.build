plugin_sources += files('broker_output.cpp', 'camera_states.cpp', 'pipeline_watch.cpp', 'publish.cpp')
