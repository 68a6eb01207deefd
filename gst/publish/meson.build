plugin_sources += files('publish.cpp', 'run_watch.cpp')
