# ./run --in lint COMMAND
channels:
  - conda-forge
dependencies:
  - clang-format=22
  - clang-tools=22
  - clang-22 # for the sanitizers' builds, and for the headers that clang-tidy reads in place of GCC's own
  - lld=22
  - llvm-tools=22 # for the names in the sanitizers' reports
  - ruff=0.16
  - mypy
  - shellcheck
  - actionlint
  # To check the CUDA code without the cuda variant's 3 GB of libraries. The release is that of cuda.yml.
  - cuda-version=13.0
  - cuda-nvcc-impl
  - cuda-cudart-dev
  - cuda-cudart-static
  - cuda-driver-dev
  - cuda-cccl
  - cuda-nvtx-dev
  - libcurand-dev # Clang includes one of its headers in every CUDA file.
  # For their type annotations.
  - python=3.12
  - pytorch=2.13.0=cpu_mkl*
  - pillow
  - pytest
