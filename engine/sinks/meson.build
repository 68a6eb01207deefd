sources = files(
  'dispatcher.cpp',
  'file/line_writer.cpp',
  'file/results_file.cpp',
  'file/results_format.cpp',
  'file/stream_writer.cpp',
  'file_io.cpp',
  'json_line.cpp',
  'message_queue.cpp',
  'mqtt/mqtt_session.cpp',
  'mqtt/mqtt_settings.cpp',
  'mqtt/mqtt_transport.cpp',
  'outbox.cpp',
  'spool.cpp',
  'spool_file.cpp',
  'stream_status.cpp',
)
engine_parts += {'sinks': sources}
engine_deps += libraries['libmosquitto']
