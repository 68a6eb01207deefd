task_sources += files(
  'builtin_selection.cpp',
  'decoders.cpp',
  'detect_task.cpp',
  'difference.cpp',
  'families.cpp',
  'families/detr.cpp',
  'families/end_to_end.cpp',
  'families/ultralytics_rtdetr.cpp',
  'families/yolov5.cpp',
  'families/yolov8.cpp',
  'families/yolox.cpp',
  'layout.cpp',
  'metadata.cpp',
  'select.cpp',
)
if have_cuda
  task_sources += files('gpu_select.cpp')
endif
