plugin_sources += files('class_guard.cpp', 'overlay.cpp', 'redactor.cpp')
