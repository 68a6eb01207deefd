if not have_cuda
  cuda_dep = declare_dependency()
  subdir_done()
endif

# The static runtime opens the driver on first use, so one binary loads on machines with and without one.
cuda_runtime_dep = dependency('cuda', version: '>= 12.5', modules: ['cudart_static'], include_type: 'system')

nvcc_args = ['--expt-relaxed-constexpr', '-lineinfo', '-Xcompiler=-Wno-missing-field-initializers']
foreach capability : get_option('gpu_architectures')
  # Hopper's own matrix instructions need the suffix.
  nvcc_args += '-gencode=arch=compute_@0@,code=sm_@0@'.format(capability == '90' ? '90a' : capability)
endforeach
nvcc_args += '-gencode=arch=compute_@0@,code=compute_@0@'.format(get_option('gpu_architectures')[-1])

cuda_library = static_library('gsttorch-cuda',
  'bias_activation.cu',
  'filtering.cu',
  'gather_extras.cu',
  'health.cpp',
  'letterbox.cu',
  'memory.cpp',
  'paint.cu',
  'operators/attention.cu',
  'operators/channelwise.cu',
  'operators/convolution.cu',
  'operators/deformable_attention.cu',
  'operators/layer_norm.cu',
  'operators/quantization.cu',
  'operators/stem.cu',
  'operators/strided.cu',
  'operators/wide_convolution.cu',
  'row_peaks.cu',
  'runtime.cpp',
  'select_boxes.cu',
  'stopwatch.cpp',
  cuda_args: nvcc_args,
  dependencies: cuda_runtime_dep,
  include_directories: root,
  implicit_include_directories: false,
  gnu_symbol_visibility: 'hidden',
  # Most of nvcc's time goes to the kernels themselves, so one unit would only keep the other cores idle.
  override_options: never_unoptimized + ['unity=off'],
)

cuda_dep = declare_dependency(link_with: cuda_library, dependencies: cuda_runtime_dep)
