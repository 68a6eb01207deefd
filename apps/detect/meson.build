sources = files(
  'answers.cpp',
  'client_output.cpp',
  'detect.cpp',
  'job.cpp',
  'output_folder.cpp',
  'output_plan.cpp',
  'record.cpp',
  'tally.cpp',
)
app_parts += {'detect': sources}
