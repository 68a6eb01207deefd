# The parts that are tested without a pipeline.
camera_logic = files(
  'rtsp/address.cpp',
  'rtsp/challenge.cpp',
  'rtsp/login_gate.cpp',
  'rtsp/rtp_clock.cpp',
  'timeline.cpp',
  'turn.cpp',
  'uri.cpp',
)
camera_deps = []
foreach name : ['gio-2.0', 'gstreamer-rtp-1.0', 'gstreamer-rtsp-1.0', 'gstreamer-sdp-1.0']
  camera_deps += libraries[name]
endforeach
plugin_deps += camera_deps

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
  'rtsp/channel.cpp',
  'rtsp/client.cpp',
  'rtsp/description.cpp',
  'rtsp/receiver.cpp',
  'rtsp/session.cpp',
  'rtsp/trust.cpp',
  'rtsp/udp_ports.cpp',
  'settings.cpp',
  'status.cpp',
  'supervisor.cpp',
  'tally.cpp',
)
