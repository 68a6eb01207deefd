// An elementwise kernel for the bias and activation after a LibTorch convolution. Each thread handles eight channels.
#include <cuda_fp16.h>

#include <limits>

#include "cuda/bias_activation.hpp"
#include "cuda/check.hpp"

namespace gsttorch::cuda {
namespace {

constexpr int kBiasThreads = 256;

struct alignas(16) HalfGroup {
  __half values[kChannelGroup];  // NOLINT(modernize-avoid-c-arrays): one 16-byte load.
};

__global__ void bias_activation_kernel(HalfGroup* __restrict__ groups, unsigned count,
                                       const HalfGroup* __restrict__ bias, unsigned groups_per_pixel,
                                       Activation activation) {
  const unsigned index = blockIdx.x * kBiasThreads + threadIdx.x;
  if (index >= count) return;
  HalfGroup group = groups[index];
  const HalfGroup offsets = bias[index % groups_per_pixel];
#pragma unroll
  for (int i = 0; i < kChannelGroup; ++i) {
    group.values[i] =
        __float2half(activate(activation, __half2float(group.values[i]) + __half2float(offsets.values[i])));
  }
  groups[index] = group;
}

}  // namespace

void bias_activation(DevicePointer<HalfBits> values, std::int64_t pixels, int channels,
                     DevicePointer<const HalfBits> bias, Activation activation, StreamHandle stream) {
  const int groups_per_pixel = channels / kChannelGroup;
  const std::int64_t count = pixels * groups_per_pixel;
  if (count > std::numeric_limits<int>::max() - kBiasThreads) throw OutOfMemory("A layer's output is over 32 GB");
  if (count == 0) return;
  bias_activation_kernel<<<blocks_for(static_cast<int>(count), kBiasThreads), kBiasThreads, 0, stream>>>(
      reinterpret_cast<HalfGroup*>(values.get()), static_cast<unsigned>(count),
      reinterpret_cast<const HalfGroup*>(bias.get()), groups_per_pixel, activation);
  check(cudaGetLastError(), "adding a bias");
}

}  // namespace gsttorch::cuda
