// A box at the picture's edge shows only a part of its object, and grows or shrinks as the object comes or goes.
#pragma once

#include <cmath>
#include <cstdint>

#include "engine/core/box.hpp"
#include "engine/core/frame.hpp"
#include "engine/core/homography.hpp"

namespace gsttorch {

// Which end of a box the picture cuts off, on each axis.
class Truncation {
 public:
  // Models end a box a little short of the edge. This is a share of the picture's side.
  static constexpr float kEdge = 0.015F;

  Truncation() = default;
  Truncation(const Box& box, Size frame)
      : across_(end_of(box.left, box.right, frame.width)), down_(end_of(box.top, box.bottom, frame.height)) {}

  bool any() const { return across_ != End::neither || down_ != End::neither; }

  // The box with each cut end moved, so that it has this size.
  Box completed(Box box, float width, float height) const {
    if (across_ == End::first) box.left = box.right - width;
    if (across_ == End::last) box.right = box.left + width;
    if (down_ == End::first) box.top = box.bottom - height;
    if (down_ == End::last) box.bottom = box.top + height;
    return box;
  }

  bool cuts_width() const { return across_ != End::neither; }
  bool cuts_height() const { return down_ != End::neither; }

 private:
  enum class End : std::uint8_t { neither, first, last };

  // A box that spans the picture has no end to measure from, and so is taken as it is.
  static End end_of(float first, float last, int pixels) {
    const auto side = static_cast<float>(pixels);
    const bool cut_first = first < kEdge * side;
    if (cut_first == (last > (1 - kEdge) * side)) return End::neither;
    return cut_first ? End::first : End::last;
  }

  End across_ = End::neither;
  End down_ = End::neither;
};

// A box as it was detected.
struct TruncatedBox {
  Box box;
  Truncation cut;
};

// A track's box and a detected one, as they would be if the picture had no edges.
struct BoxPair {
  Box expected;
  Box seen;
};

// The pair as a viewer sees it, in a frame that may be stored on its side.
inline BoxPair upright(const BoxPair& pair, bool transposed) {
  const auto turned = [](const Box& box) { return Box{box.top, box.left, box.bottom, box.right}; };
  return transposed ? BoxPair{turned(pair.expected), turned(pair.seen)} : pair;
}

inline Position centre_offset(const Box& from, const Box& to) {
  return {(to.left + to.right - from.left - from.right) / 2, (to.top + to.bottom - from.top - from.bottom) / 2};
}

inline float centre_distance(const Box& a, const Box& b) {
  const auto [across, down] = centre_offset(b, a);
  return std::sqrt(across * across + down * down);
}

// `last` is the track's latest detection.
inline BoxPair completed(const Box& expected, const TruncatedBox& last, const TruncatedBox& seen) {
  if (!last.cut.any() && !seen.cut.any()) return {expected, seen.box};
  // An object is at least as large as what shows of it, and a sliver is a part of something thicker.
  constexpr float kThinnest = 0.35F;
  const Box& shown = seen.box;
  const float width = seen.cut.cuts_width() ? std::max({shown.width(), expected.width(), kThinnest * shown.height()})
                                            : std::max(shown.width(), last.box.width());
  const float height = seen.cut.cuts_height() ? std::max({shown.height(), expected.height(), kThinnest * shown.width()})
                                              : std::max(shown.height(), last.box.height());
  return {last.cut.completed(expected, width, height), seen.cut.completed(seen.box, width, height)};
}

}  // namespace gsttorch
