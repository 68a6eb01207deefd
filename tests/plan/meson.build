engine_tests += files('compiler_test.cpp', 'cpu_kernels_test.cpp', 'difference_test.cpp')
