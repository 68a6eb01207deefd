// Autotuning: chooses a convolution's tiling by timing the candidates.
#pragma once

#include <vector>

#include "cuda/operators/convolution.hpp"

namespace gsttorch::plan {

// The candidates. Some may not fit a given GPU.
std::vector<cuda::Tiling> tilings_for(const cuda::Layer& layer);
std::vector<cuda::WideTiling> wide_tilings_for(const cuda::Layer& layer);

// It overwrites the layer's output. Choices are remembered until the process ends. Thread-safe. Throws.
cuda::Launch fastest_convolution(const cuda::Layer& layer, int gpu, StreamHandle stream);

}  // namespace gsttorch::plan
