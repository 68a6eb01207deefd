sources = files(
  'alphabet.cpp',
  'class_choice.cpp',
  'labels_file.cpp',
  'numbered_labels.cpp',
)
engine_parts += {'labels': sources}
