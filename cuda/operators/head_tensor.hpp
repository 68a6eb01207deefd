// A tensor of attention, as a kernel takes it. Its first dimensions are the picture and the head.
#pragma once

#include <algorithm>

#include "cuda/operators/device_common.hpp"
#include "cuda/operators/strided.hpp"

namespace gsttorch::cuda {

struct HeadTensor {
  HeadTensor() = default;
  explicit HeadTensor(const Strided& tensor) : data(tensor.data.get()), is_half(tensor.is_half) {
    std::ranges::transform(tensor.strides, strides.begin(), [](std::int64_t each) { return static_cast<int>(each); });
  }

  __device__ int offset(int picture, int head, int row = 0) const {
    return picture * strides[0] + head * strides[1] + row * strides[2];
  }
  __device__ HalfBits* halves(int at) const { return static_cast<HalfBits*>(data) + at; }
  __device__ float load(int at) const {
    return is_half ? __half2float(static_cast<const __half*>(data)[at]) : static_cast<const float*>(data)[at];
  }

  void* data = nullptr;  // Null for an input that is left out.
  bool is_half = true;
  std::array<int, 5> strides{};
};

}  // namespace gsttorch::cuda
