// Reads the masks and keypoints of kept boxes on the CPU.
#pragma once

#include "cuda/portable/extras.hpp"
#include "engine/tasks/detect/select.hpp"

namespace gsttorch {

// Gives the first `most` boxes of one image their records. GpuExtrasGatherer gives the same result on a GPU.
void gather_extras_on_cpu(const ExtrasTables<Space::host>& tables, int image, int most, SelectedBoxes& selected);

}  // namespace gsttorch
