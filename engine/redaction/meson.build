engine_sources += files('bridge.cpp', 'mask_memory.cpp', 'unseen.cpp')
