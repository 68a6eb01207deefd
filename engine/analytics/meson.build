sources = files(
  'tracking/assignment.cpp',
  'tracking/association.cpp',
  'tracking/tracker.cpp',
  'zones/counter.cpp',
  'zones/event_log.cpp',
  'zones/zones_file.cpp',
)
engine_parts += {'analytics': sources}
