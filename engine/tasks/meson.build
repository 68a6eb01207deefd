# The tasks' folders, in the order in which they are asked to claim a model. Folder NAME has a meson.build that adds to
# task_sources, and a NAME_task.hpp that declares NAME_task_type().
task_folders = [
  'classify',
  'detect',  # This stays last, since it claims every model.
]

task_sources = files('task.cpp', 'task_registry.cpp')
task_includes = []
task_types = []
foreach folder : task_folders
  subdir(folder)
  task_includes += f'#include "engine/tasks/@folder@/@folder@_task.hpp"'
  task_types += f'@folder@_task_type()'
endforeach
configure_file(
  input: 'builtin_tasks.hpp.in',
  output: 'builtin_tasks.hpp',
  configuration: {'INCLUDES': '\n'.join(task_includes), 'TYPES': ', '.join(task_types)},
)
engine_parts += {'tasks': task_sources}
