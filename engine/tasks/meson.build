task_sources = files('task.cpp', 'task_registry.cpp')
subdir('detect')
engine_parts += {'tasks': task_sources}
