// Remembers where each track has been.
#pragma once

#include <cstddef>
#include <cstdint>
#include <unordered_map>
#include <vector>

#include "engine/core/homography.hpp"

namespace gsttorch {

// Its memory is bounded. One thread at a time.
class Trails {
 public:
  static constexpr std::size_t kMaxTracks = 10'000;
  static constexpr int kMaxPoints = 24;  // Of one trail, besides its two ends.

  struct Point {
    Position place;
    double time = 0;
  };

  // Call it for each frame, before its tracks. `length` is how far back the trails reach. Both are in seconds.
  void begin_frame(double now, float length);
  // Adds a track's place in this frame, and returns its trail, from the oldest point to that place. `size` is the
  // object's, in the same unit as the place.
  std::vector<Point> extend(std::uint64_t track, Position place, float size);

  std::size_t tracks() const { return trails_.size(); }

 private:
  struct Trail {
    std::vector<Point> points;
    Point smoothed;  // Boxes jitter, so the points are taken from an average of the latest places.
    std::uint64_t frame = 0;
  };

  std::unordered_multimap<std::uint64_t, Trail> trails_;
  std::uint64_t frame_ = 0;
  double now_ = 0;
  float length_ = 0;
};

}  // namespace gsttorch
