engine_sources += files('counter.cpp', 'event_log.cpp', 'zones_file.cpp')
