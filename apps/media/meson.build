# These loop over every pixel, so they are optimised in full.
pixel_loops = static_library('gsttorch-app-pixels',
  'pixels/frame_converter.cpp',
  'pixels/image.cpp',
  'pixels/readable_frame.cpp',
  'pixels/tone_map.cpp',
  dependencies: libraries['gstreamer-video-1.0'],
  include_directories: root,
  implicit_include_directories: false,
  override_options: never_unoptimized,
)
app_deps += declare_dependency(link_with: pixel_loops)

sources = files(
  'frame_sink.cpp',
  'media_format.cpp',
  'media_writer.cpp',
  'partial_file.cpp',
  'pictures/colour_profile.cpp',
  'pictures/picture_writer.cpp',
  'video/mp4_encoder.cpp',
  'video/sound_demuxer.cpp',
  'video/sound_track.cpp',
  'video/video_writer.cpp',
)
app_parts += {'media': sources}
# They are a part of their own, since the macros of their C libraries would reach the other files of a unity build.
app_parts += {'picture-encoders': files(
  'pictures/jpeg_encoder.cpp',
  'pictures/png_encoder.cpp',
  'pictures/tiff_encoder.cpp',
  'pictures/webp_encoder.cpp',
)}
app_deps += [pictures_dep, libraries['gstreamer-app-1.0'], libraries['gstreamer-base-1.0'], libraries['libwebpmux']]
