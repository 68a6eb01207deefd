// What the kernels of a plan have in common, as their callers see it.
#pragma once

#include <functional>

#include "cuda/portable/arithmetic.hpp"

namespace gsttorch::cuda {

// A kernel with all its arguments. If it `overlaps`, the last thing put in the stream was another of these, and this
// one may be made ready while that one ends.
using Launch = std::function<void(StreamHandle stream, bool overlaps)>;

// Channels-last fp16 pictures. Strides count values. The address, and the strides of axes longer than 1, are
// multiples of kChannelGroup.
struct Images {
  DevicePointer<HalfBits> data;
  int count = 0;
  int height = 0;
  int width = 0;
  int channels = 0;
  int image_stride = 0;
  int row_stride = 0;
  int pixel_stride = 0;

  GSTTORCH_PORTABLE int offset(int image, int y, int x) const {
    return image * image_stride + y * row_stride + x * pixel_stride;
  }
};

// A convolution or a pooling. The weights are as the kernel's own packing function leaves them.
struct Layer {
  Images input;
  Images output;
  Images addend;  // If there is a residual.
  Window window;
  DevicePointer<const HalfBits> weights;
  DevicePointer<const float> bias;
  Activation activation = Activation::none;
  Residual residual = Residual::none;
  bool backwards = false;  // A dense convolution then begins with its last pixels. The result is the same.
};

}  // namespace gsttorch::cuda
