# The parts that are tested without a pipeline.
camera_logic = files(
  'decoder_init_slot.cpp',
  'rtsp/address.cpp',
  'rtsp/challenge.cpp',
  'rtsp/login_throttle.cpp',
  'rtsp/rtp_clock.cpp',
  'timeline.cpp',
)
camera_deps = []
foreach name : ['gio-2.0', 'gstreamer-rtp-1.0', 'gstreamer-rtsp-1.0', 'gstreamer-sdp-1.0']
  camera_deps += libraries[name]
endforeach
plugin_deps += camera_deps

plugin_sources += camera_logic + files(
  'backlog.cpp',
  'camera_output.cpp',
  'camera_source.cpp',
  'connection.cpp',
  'connection_end.cpp',
  'damage_check.cpp',
  'decoder_startup.cpp',
  'frame_counters.cpp',
  'rtsp/certificate_verifier.cpp',
  'rtsp/channel.cpp',
  'rtsp/client.cpp',
  'rtsp/description.cpp',
  'rtsp/receiver.cpp',
  'rtsp/session.cpp',
  'rtsp/udp_ports.cpp',
  'settings.cpp',
  'state_reporter.cpp',
  'supervisor.cpp',
)
# The plugin gets this from the common library.
camera_logic += files('../base/credentials.cpp')
