if dav1d_dep.found()
  plugin_deps += dav1d_dep
  plugin_sources += files('av1_decoder.cpp', 'output_format.cpp')
endif
