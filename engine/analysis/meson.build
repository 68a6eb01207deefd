engine_sources += files('placement.cpp')
