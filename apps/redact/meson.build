sources = files(
  'destinations.cpp',
  'detector_choice.cpp',
  'frame_marks.cpp',
  'hidden_objects.cpp',
  'hiding_pass.cpp',
  'job.cpp',
  'ledger.cpp',
  'redact.cpp',
  'summary.cpp',
)
app_parts += {'redact': sources}
app_engine_parts += 'masks'
