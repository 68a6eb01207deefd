sources = files(
  'arithmetic_rules.cpp',
  'lay_out.cpp',
  'layer_rules.cpp',
  'operators.cpp',
  'passes.cpp',
  'shape_rules.cpp',
  'share_memory.cpp',
  'sweeps.cpp',
  'view.cpp',
)
engine_parts += {'compiler': sources}
