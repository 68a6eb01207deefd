plugin_sources += files('track.cpp')
