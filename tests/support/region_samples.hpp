// Regions of every kind, for the tests that compare fast preprocessing with the plain routines.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <span>

#include "engine/core/resize_modes.hpp"
#include "tests/support/samples.hpp"

namespace gsttorch::test {

// The indices go through every way of resizing, with and without cropped edges, turned, and aligned.
inline Letterbox sample_letterbox(unsigned index, Size frame, Size input) {
  const int inset = index % 7 < 3 ? std::min(frame.width, frame.height) / 3 : 0;
  View view{{inset, inset, frame.width - 2 * inset, frame.height - 2 * inset}, 1, sample_orientation(index / 2)};
  if (index % 11 < 3) {
    // It is in perspective, and two of its corners lie outside the area.
    const auto width = static_cast<float>(frame.width);
    const auto height = static_cast<float>(frame.height);
    const Homography from_square{{0.83F * width, -0.31F * width, 0.17F * width, 0.29F * height, 0.91F * height,
                                  -0.07F * height, 0.13F, -0.09F, 1}};
    view.warp = {Homography::scaling(1 / width, 1 / height).then(from_square), frame};
  }
  return fit(view, input, static_cast<Resize>(index % kResizeNames.size()), index % 3 == 0 ? 0.8F : 1);
}

// NaN counts as different.
inline double share_that_differs(std::span<const float> found, std::span<const float> expected, float tolerance) {
  std::size_t count = 0;
  for (std::size_t i = 0; i < expected.size(); ++i) count += std::abs(found[i] - expected[i]) <= tolerance ? 0 : 1;
  return static_cast<double>(count) / static_cast<double>(expected.size());
}

}  // namespace gsttorch::test
