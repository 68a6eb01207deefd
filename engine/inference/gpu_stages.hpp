// The CUDA versions of a lane's stages. Each works in the stream that it is given, and allocates only when made.
#pragma once

#include "engine/inference/lane.hpp"
#include "engine/model/model.hpp"

namespace gsttorch {

std::unique_ptr<Preprocessor<Space::device>> make_gpu_preprocessor(const Model& model, int largest_batch,
                                                                   StreamHandle stream);

std::unique_ptr<Decoder<Space::device>> make_gpu_decoder(const HeadRules& rules, int largest_batch,
                                                         StreamHandle stream);

// Puts a model on the CPU between stages on the GPU.
std::unique_ptr<DeviceRunner> make_bridged_runner(const Model& model, std::span<const int> sizes, StreamHandle stream);

}  // namespace gsttorch
