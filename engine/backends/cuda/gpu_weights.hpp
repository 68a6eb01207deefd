#pragma once

#include <map>
#include <mutex>

#include "cuda/memory.hpp"
#include "cuda/operators/launch.hpp"
#include "engine/compiler/plan_graph.hpp"

namespace gsttorch::plan {

// A model's weights on the GPU, in the order in which its kernels read them. All its plans share them. Thread-safe.
// Its context must be current for every call, and when it is destroyed.
class GpuWeights {
 public:
  // Sets the layer's weights and bias.
  void attach(const Convolution& convolution, bool is_stem, cuda::Layer& layer);
  DevicePointer<float> plain(const Weights& values);

 private:
  struct Packed {
    cuda::DeviceArray<HalfBits> halves;
    cuda::DeviceArray<float> floats;
  };
  enum class Form : std::uint8_t { plain, layer, stem };

  std::mutex mutex_;
  std::map<std::tuple<Weights, Weights, Form, int>, Packed> packed_;
};

}  // namespace gsttorch::plan
