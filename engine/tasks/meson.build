sources = files(
  'detect/difference.cpp',
  'detect/families/detr.cpp',
  'detect/families/end_to_end.cpp',
  'detect/families/ultralytics_rtdetr.cpp',
  'detect/families/yolov5.cpp',
  'detect/families/yolov8.cpp',
  'detect/families/yolox.cpp',
  'detect/families.cpp',
  'detect/layout.cpp',
  'detect/select.cpp',
  'detect/selection.cpp',
)
engine_parts += {'tasks': sources}
