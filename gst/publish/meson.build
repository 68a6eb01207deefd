plugin_sources += files('publish.cpp')
