// Layer norm and attention. Their tensors of channels are in fp16, with each row's channels side by side from a
// multiple of kChannelGroup elements, and the number of channels is such a multiple too.
#pragma once

#include <span>

#include "cuda/operators/strided.hpp"

namespace gsttorch::cuda {

inline constexpr int kMaxNormalizedChannels = 2048;
inline constexpr int kMaxHeadChannels = 64;

Launch layer_norm(const Images& input, DevicePointer<const float> scale, DevicePointer<const float> shift,
                  float epsilon, const Images& output);

// The inputs of these two are those of the plan's nodes, which engine/compiler/plan_graph.hpp describes.
Launch attention(const Extents& key_shape, const Extents& output_shape, float scale, std::span<const Strided> inputs,
                 const Strided& output);
Launch deformable_attention(const Extents& map_shape, const Extents& weight_shape, bool aligns_corners,
                            std::span<const Strided> inputs, const Strided& output);

}  // namespace gsttorch::cuda
