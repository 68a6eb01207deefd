common_sources += files(
  'box_painter.cpp',
  'element.cpp',
  'log.cpp',
  'mapped_frame.cpp',
  'messages.cpp',
  'qos_shield.cpp',
  'stream_label.cpp',
  'stream_origin.cpp',
  'upstream.cpp',
  'video_format.cpp',
)
common_sources += files(have_cuda ? 'cuda_interop.cpp' : 'cuda_interop_absent.cpp')
