// What the kernels of convolutions and poolings have in common.
#pragma once

#include <algorithm>

#include "engine/backends/cpu/kernels.hpp"

namespace gsttorch::plan::cpu {

// The floats in the widest vector.
inline constexpr int kMostLanes = 16;

constexpr std::ptrdiff_t in_whole_vectors(std::int64_t floats) {
  return std::ptrdiff_t{parts_of(floats, kMostLanes)} * kMostLanes;
}

struct Place {
  int image = 0;
  int y = 0;
  int x = 0;
};

// Places that are counted row by row, and picture by picture.
struct Grid {
  int count = 0;
  int height = 0;
  int width = 0;

  int size() const { return count * height * width; }
  Place place(int index) const { return {index / width / height, index / width % height, index % width}; }
  bool has(int y, int x) const { return y >= 0 && y < height && x >= 0 && x < width; }

  void advance(Place& at) const {
    if (++at.x < width) return;
    at = at.y + 1 < height ? Place{at.image, at.y + 1, 0} : Place{at.image + 1, 0, 0};
  }
};

// A view with each pixel's channels side by side.
struct Images : Grid {
  Images() = default;
  explicit Images(const View& view)
      : Grid{static_cast<int>(view.shape[0]), static_cast<int>(view.shape[2]), static_cast<int>(view.shape[3])},
        channels(static_cast<int>(view.shape[1])),
        image_stride(view.strides[0]),
        row_stride(view.strides[2]),
        pixel_stride(view.strides[3]) {}

  std::ptrdiff_t offset(const Place& at) const {
    return at.image * image_stride + at.y * row_stride + at.x * pixel_stride;
  }

  // Whether one stride leads through all its pixels.
  bool is_even() const {
    return (height == 1 || row_stride == width * pixel_stride) &&
           (count == 1 || image_stride == height * width * pixel_stride);
  }

  int channels = 0;
  std::ptrdiff_t image_stride = 0;
  std::ptrdiff_t row_stride = 0;
  std::ptrdiff_t pixel_stride = 0;
};

struct Layer {
  Layer(const Step& step, const Window& swept)
      : input(step.inputs[0]), output(step.output), window(swept), bias(output.channels + kMostLanes) {}

  Layer(const Step& step, const Convolution& convolution) : Layer(step, convolution.window) {
    activation = convolution.activation;
    residual = convolution.residual;
    if (residual != Residual::none) addend = Images(step.inputs[1]);
    if (convolution.bias) std::ranges::copy(convolution.bias->values, bias.begin());
  }

  // How many windows in a line, from that at `x` on, can be treated alike: all that lie within the sides, or else one.
  int windows_alike(int x) const {
    const int left = window.x.source(x, 0);
    const int room = input.width - left - window.x.extent();
    return left < 0 || room < 0 ? 1 : std::min(room / window.x.stride + 1, output.width - x);
  }

  Images input;
  Images output;
  Images addend;
  Window window;
  std::vector<float> bias;  // A whole vector can be read at any channel.
  Activation activation = Activation::none;
  Residual residual = Residual::none;
};

}  // namespace gsttorch::plan::cpu
