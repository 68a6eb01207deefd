engine_sources += files(
  'class_choice.cpp',
  'families.cpp',
  'families/detr.cpp',
  'families/end_to_end.cpp',
  'families/ultralytics_rtdetr.cpp',
  'families/yolov5.cpp',
  'families/yolov8.cpp',
  'families/yolox.cpp',
  'labels_file.cpp',
  'layout.cpp',
  'numbered_labels.cpp',
  'select.cpp',
)
