task_sources += files(
  'answers.cpp',
  'classify_task.cpp',
  'input_habits.cpp',
  'questions.cpp',
  'readout.cpp',
  'vote.cpp',
  'voters.cpp',
)
if have_cuda
  task_sources += files('gpu_answers.cpp')
endif
