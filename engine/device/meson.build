sources = files(
  'cpu_budget.cpp',
  'device.cpp',
  'exit_gate.cpp',
  'gpu_fault.cpp',
)
engine_parts += {'device': sources}
