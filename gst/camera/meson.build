# The parts that are tested without a pipeline.
camera_logic = files('timeline.cpp', 'turn.cpp', 'uri.cpp')

plugin_sources += camera_logic + files(
  'backlog.cpp',
  'camera.cpp',
  'connection.cpp',
  'damage.cpp',
  'decoder_start.cpp',
  'decoders.cpp',
  'outcome.cpp',
  'outlet.cpp',
  'parts.cpp',
  'settings.cpp',
  'status.cpp',
  'supervisor.cpp',
)
