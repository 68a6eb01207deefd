sources = files(
  'class_names.cpp',
  'coco.cpp',
  'frame_files.cpp',
  'labelled_frame.cpp',
  'layout.cpp',
  'polygons.cpp',
  'scheme.cpp',
  'training_data.cpp',
  'yolo.cpp',
)
app_parts += {'dataset': sources}
