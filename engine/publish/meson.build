engine_sources += files(
  'file_io.cpp',
  'json_line.cpp',
  'line_writer.cpp',
  'mqtt_session.cpp',
  'mqtt_settings.cpp',
  'mqtt_transport.cpp',
  'outbox.cpp',
  'own_lines.cpp',
  'results_file.cpp',
  'stream_writer.cpp',
)
engine_deps += libraries['libmosquitto']
