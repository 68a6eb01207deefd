gtest_deps = []
foreach name : ['gtest', 'gmock', 'gtest_main', 'gstreamer-app-1.0']
  gtest_deps += dependency(name, required: get_option('tests'), include_type: 'system')
  if not gtest_deps[-1].found()
    subdir_done()
  endif
endforeach

# Optimising GoogleTest's templates takes longer than running them.
test_options = ['optimization=0']

make_models = executable('make-models', 'support/make_models.cpp',
  cpp_args: torch_compile_args,
  dependencies: torch_dep,
  override_options: test_options,
)
toy_models = custom_target('toy-models',
  output: 'toy-models',
  command: [make_models, '@OUTPUT@'],
  build_by_default: true,
)

samples = static_library('samples', 'support/samples.cpp',
  dependencies: engine_dep,
  implicit_include_directories: false,
  override_options: never_unoptimized,
)

# The Python tests call these.
foreach name : ['plan-check', 'run-graph', 'run-model']
  executable(name, 'support' / name.underscorify() + '.cpp',
    dependencies: [engine_dep, json_dep],
    link_with: samples,
    link_language: 'cpp',
    implicit_include_directories: false,
    override_options: test_options,
  )
endforeach

engine_tests = []
gst_tests = files('support/pipeline.cpp')
subdir('apps')
subdir('engine')
subdir('gst')

suites = {
  'camera': files('gst/camera/logic_test.cpp', 'gst/camera/rtsp_test.cpp') + camera_logic,
  'engine': engine_tests,
  'gst': gst_tests,
}
if have_cuda
  suites += {'cuda': files('cuda/extras_test.cpp', 'cuda/kernels_test.cpp', 'cuda/plan_kernels_test.cpp',
                           'cuda/resizing_test.cpp', 'cuda/row_peaks_test.cpp')}
endif

glib_order = static_library('glib-order', 'support/sanitizer_support.cpp', dependencies: gst_deps, build_by_default: false)
sanitizes_threads = get_option('b_sanitize').contains('thread')

test_environment = {
  'GST_TORCH_TOY_MODELS': toy_models.full_path(),
  'GST_PLUGIN_PATH': plugin_dir,
  'XDG_STATE_HOME': meson.current_build_dir() / 'state', # For torchpublish's spool.
  # On a busy machine, threads that spin make the models of many small steps take minutes.
  'OMP_WAIT_POLICY': 'passive',
}
# A leaked GStreamer object fails the tests. This is on only where GStreamer's own elements are known to leak none.
checks_leaks = gst_version.version_compare('>=1.28') and not have_cuda
leaks_tracer = checks_leaks ? {'GST_TRACERS': 'leaks', 'GST_DEBUG': 'GST_TRACER:7'} : {}

test_programs = []
foreach name, sources : suites
  program = executable(name + '-tests', sources,
    dependencies: [engine_dep, json_dep, gtest_deps, name in ['camera', 'gst'] ? gst_deps : [], name == 'camera' ? camera_deps : []],
    link_with: [samples, name == 'gst' ? gst_common : []],
    link_language: 'cpp',
    link_whole: sanitizes_threads ? glib_order : [],
    export_dynamic: sanitizes_threads,
    implicit_include_directories: false,
    override_options: test_options,
  )
  test_programs += program
  variables = test_environment + (name == 'gst' ? leaks_tracer : {})
  shards = name == 'gst' ? 3 : 1  # Many tests of the elements wait in real time.
  foreach shard : range(shards)
    test(shards == 1 ? name : f'@name@-@shard@', program,
      suite: name,
      protocol: 'gtest',
      depends: [plugin, toy_models],
      env: variables + {'GTEST_TOTAL_SHARDS': f'@shards@', 'GTEST_SHARD_INDEX': f'@shard@'},
      is_parallel: not have_cuda,  # Some tests fill the GPU's memory.
      timeout: 600,
    )
  endforeach
endforeach
alias_target('test-programs', test_programs)  # .ci/sanitize runs them all.
