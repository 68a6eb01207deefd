if have_cuda
  gst_deps += gst_cuda_dep
endif

common_sources = []
subdir('base')
subdir('meta')
gst_common = static_library('gsttorch-common',
  common_sources,
  dependencies: [engine_dep, gst_deps],
  implicit_include_directories: false,
  gnu_symbol_visibility: 'hidden',
)

# Each element's folder adds its own.
plugin_sources = files('plugin.cpp')
plugin_deps = []
subdir('base/inference')
subdir('av1')
subdir('camera')
subdir('classify')
subdir('detect')
subdir('files')
subdir('overlay')
subdir('publish')
subdir('track')
subdir('zones')

# The installed plugin finds its libraries where the build did. The loader searches the system's folders by itself.
search_path = []
foreach folder : [torch_lib] + library_folders
  is_system = folder in ['', '/usr/lib', '/usr/lib64', '/usr/lib' / host_machine.cpu() + '-linux-gnu']
  if not is_system and folder not in search_path
    search_path += folder
  endif
endforeach

# Meson leaves this out for modules. Clang's sanitizers need it off, since their runtime is in the program.
all_defined = get_option('b_lundef') ? ['-Wl,--no-undefined'] : []

plugin = shared_module('gsttorch',
  plugin_sources,
  cpp_args: '-DGSTTORCH_AV1=@0@'.format(dav1d_dep.found().to_int()),
  link_with: gst_common,
  link_args: [all_defined, '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map'],
  link_depends: 'exports.map',
  link_language: 'cpp',
  dependencies: [engine_dep, gst_deps, plugin_deps],
  implicit_include_directories: false,
  gnu_symbol_visibility: 'hidden',
  override_options: ['unity_size=20'],  # An edit then rebuilds about a third of the elements.
  install: true,
  install_dir: get_option('libdir') / 'gstreamer-1.0',
  install_rpath: ':'.join(search_path),
)
plugin_dir = meson.current_build_dir()
