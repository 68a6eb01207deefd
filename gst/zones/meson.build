plugin_sources += files('zones.cpp')
