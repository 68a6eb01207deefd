#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "cuda/check.hpp"
#include "cuda/letterbox.hpp"

namespace gsttorch::cuda {
namespace {

constexpr int kBlockWidth = 32;
constexpr int kBlockHeight = 8;

template <class Value>
__global__ void letterbox_kernel(const LetterboxRegion* __restrict__ regions, Normalisation normalisation, Size size,
                                 Value* __restrict__ input) {
  const int x = static_cast<int>(blockIdx.x * kBlockWidth + threadIdx.x);
  const int y = static_cast<int>(blockIdx.y * kBlockHeight + threadIdx.y);
  if (x >= size.width || y >= size.height) return;
  const LetterboxRegion& region = regions[blockIdx.z];
  const Triple pixel = input_pixel(region.frame, region.letterbox, normalisation, x, y);
  Value* out = input + ((std::size_t{blockIdx.z} * size.height + y) * size.width + x) * 3;
  for (int channel = 0; channel < 3; ++channel) out[channel] = static_cast<Value>(pixel[channel]);
}

}  // namespace

void letterbox(DevicePointer<const LetterboxRegion> regions, int count, const Normalisation& normalisation,
               const InputBatch& input, StreamHandle stream) {
  const dim3 grid(blocks_for(input.size.width, kBlockWidth), blocks_for(input.size.height, kBlockHeight), count);
  const dim3 block(kBlockWidth, kBlockHeight);
  const auto launch = [&](auto* values) {
    letterbox_kernel<<<grid, block, 0, stream>>>(regions.get(), normalisation, input.size, values);
  };
  switch (input.precision) {
    case Precision::fp32:
      launch(static_cast<float*>(input.data.get()));
      break;
    case Precision::fp16:
      launch(static_cast<__half*>(input.data.get()));
      break;
    case Precision::bf16:
      launch(static_cast<__nv_bfloat16*>(input.data.get()));
      break;
  }
  check(cudaGetLastError(), "letterboxing");
}

}  // namespace gsttorch::cuda
