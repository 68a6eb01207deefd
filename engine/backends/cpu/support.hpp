// What the CPU's kernels support.
#pragma once

#include "engine/compiler/backend.hpp"

namespace gsttorch::plan {

const KernelBackend& cpu_backend();

}  // namespace gsttorch::plan
