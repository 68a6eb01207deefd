plugin_sources += files('overlay.cpp')
