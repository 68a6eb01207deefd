sources = files(
  'attribute_sheet.cpp',
  'csv_file.cpp',
  'event_spool.cpp',
  'heat_map.cpp',
  'report/answer_tables.cpp',
  'report/html.cpp',
  'report/plots.cpp',
  'report/report.cpp',
  'report/scene_figure.cpp',
  'results_reader.cpp',
  'scene_picture.cpp',
  'spreadsheets.cpp',
  'survey.cpp',
  'timeline.cpp',
  'times.cpp',
)
app_parts += {'survey': sources}
app_engine_parts += ['analytics', 'labels']
