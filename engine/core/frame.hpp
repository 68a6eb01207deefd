// A view of a video frame. One description covers planar, semi-planar and packed formats.
#pragma once

#include <array>
#include <cstdint>

#include "engine/core/geometry.hpp"
#include "engine/core/space.hpp"

namespace gsttorch {

using Triple = std::array<float, 3>;

struct ColourMatrix {
  std::array<Triple, 3> rows{};
  Triple offset{};

  GSTTORCH_PORTABLE Triple operator()(const Triple& in) const {
    Triple out{};
    for (int i = 0; i < 3; ++i) out[i] = rows[i][0] * in[0] + rows[i][1] * in[1] + rows[i][2] * in[2] + offset[i];
    return out;
  }
};

// How one component's samples are spaced along one axis of the picture.
struct Subsampling {
  int shift = 0;         // One sample for 2^shift pixels; 0 or 1.
  bool cosited = false;  // The sample lies on its first pixel, not between its pixels.

  GSTTORCH_PORTABLE int samples(int pixels) const { return (pixels + (1 << shift) - 1) >> shift; }
};

// Where the samples of Y, U or V, or of R, G or B, are stored.
struct Component {
  int plane = 0;
  int offset = 0;  // Bytes from a row's start to its first sample.
  int step = 1;    // Bytes from one sample to the next.
  Subsampling across;
  Subsampling down;
};

struct PixelFormat {
  std::array<Component, 3> components{};  // A grey format names its only component three times.
  int sample_bytes = 1;                   // 1, or 2 for little-endian words.
  int depth = 8;
  int unused_low_bits = 0;  // 6 in P010.
  ColourMatrix to_rgb;      // From samples as they are stored, to RGB in 0..255.
  ColourMatrix from_rgb;    // Back again, short of the shift by unused_low_bits.
};

template <Space S>
struct Plane {
  Pointer<std::uint8_t, S> data;
  std::ptrdiff_t stride = 0;
};

inline constexpr int kMaxPlanes = 3;

template <Space S>
struct Frame {
  Size size;
  PixelFormat format;
  std::array<Plane<S>, kMaxPlanes> planes{};

  // The first sample in one of a component's own rows.
  GSTTORCH_PORTABLE std::uint8_t* row(const Component& component, int index) const {
    const Plane<S>& plane = planes[component.plane];
    return plane.data.get() + index * plane.stride + component.offset;
  }

  GSTTORCH_PORTABLE int load(const Component& component, int column, int row_index) const {
    const std::uint8_t* sample = row(component, row_index) + std::ptrdiff_t{column} * component.step;
    return format.sample_bytes == 1 ? sample[0] : sample[0] | (sample[1] << 8);
  }

  GSTTORCH_PORTABLE void store(const Component& component, int column, int row_index, int value) const {
    std::uint8_t* sample = row(component, row_index) + std::ptrdiff_t{column} * component.step;
    sample[0] = static_cast<std::uint8_t>(value);
    if (format.sample_bytes == 2) sample[1] = static_cast<std::uint8_t>(value >> 8);
  }
};

using HostFrame = Frame<Space::host>;
using DeviceFrame = Frame<Space::device>;

}  // namespace gsttorch
