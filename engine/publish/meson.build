engine_sources += files(
  'dispatcher.cpp',
  'file_io.cpp',
  'json_line.cpp',
  'line_writer.cpp',
  'message_queue.cpp',
  'mqtt_session.cpp',
  'mqtt_settings.cpp',
  'mqtt_transport.cpp',
  'outbox.cpp',
  'own_lines.cpp',
  'results_file.cpp',
  'spool.cpp',
  'spool_file.cpp',
  'stream_status.cpp',
  'stream_writer.cpp',
)
engine_deps += libraries['libmosquitto']
