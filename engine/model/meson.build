sources = files(
  'batching.cpp',
  'description.cpp',
  'model.cpp',
  'model_file.cpp',
  'package.cpp',
  'planning.cpp',
  'torchscript/traced_input.cpp',
)
if have_cuda
  sources += files(
    'gpu_planning.cpp',
  )
endif
engine_parts += {'model': sources}

torch_sources += files(
  'torchscript/inner_selection.cpp',
  'torchscript/torchscript.cpp',
  'torchscript/torchvision.cpp',
)
