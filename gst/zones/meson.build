plugin_sources += files('event_message.cpp', 'event_relay.cpp', 'filter_check.cpp', 'zones.cpp')
