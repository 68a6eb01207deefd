// The CUDA versions of a batch's stages. Each works in the stream that it is given, and allocates only when it is made.
#pragma once

#include <memory>
#include <span>

#include "engine/inference/batch_executor.hpp"
#include "engine/model/model.hpp"

namespace gsttorch {

// `sizes` are the batch sizes to be run, ascending. If the network is on the CPU, or the task has no GPU decoder, that
// stage runs on the CPU, with copies around it. The model must outlive the result.
BatchStages<Space::device> make_gpu_stages(const Model& model, std::span<const int> sizes, StreamHandle stream,
                                           bool graphs);

}  // namespace gsttorch
