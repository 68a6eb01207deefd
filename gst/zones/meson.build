plugin_sources += files('event_relay.cpp', 'zones.cpp')
