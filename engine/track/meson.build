engine_sources += files('assignment.cpp', 'association.cpp', 'tracker.cpp')
