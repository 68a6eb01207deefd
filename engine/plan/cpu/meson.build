# When AddressSanitizer's checks are calls, those of whole vectors take most of the time.
inline_checks = get_option('b_sanitize').contains('address') ? ['--param=asan-instrumentation-with-call-threshold=1000000'] : []

cpu_kernels = static_library('gsttorch-cpu-kernels',
  'channelwise.cpp',
  'convolution.cpp',
  'executor.cpp',
  'matrix.cpp',
  'rows.cpp',
  'strided.cpp',
  'team.cpp',
  'winograd.cpp',
  cpp_args: cpp.get_supported_arguments(inline_checks),
  dependencies: libraries['libhwy'],
  include_directories: root,
  implicit_include_directories: false,
  gnu_symbol_visibility: 'hidden',
  # Highway has each file include itself, which files that are joined cannot.
  override_options: never_unoptimized + ['unity=off'],
)
