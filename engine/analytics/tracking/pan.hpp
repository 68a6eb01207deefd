// Tells from boxes alone how far the camera has turned, so that no pixel need be read.
//
// A pan shows as one shift that takes most tracks' predictions onto detections. Predictions include each track's own
// velocity, so a crowd that moves one way before a still camera shows no shift.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "engine/core/box.hpp"
#include "engine/core/homography.hpp"

namespace gsttorch {

// A track, and the detections that may be of its object. Distances are in pixels.
struct Landmark {
  struct Candidate {
    Position offset;     // From the track's prediction.
    float affinity = 1;  // Up to 1, by its size and its looks.
    int detection = 0;
  };

  float spread = 1;  // The standard deviation of the offset of the right detection, if the camera is still.
  float odds = 1;    // How much likelier than a chance detection one is that has no offset.
  Box room;          // The shifts that keep it in the picture.
  std::vector<Candidate> candidates;

  // The log likelihood of this shift, against the object not being found.
  float support_for(Position shift) const;
};

struct Pan {
  Position shift;         // Beyond what the tracks' velocities account for.
  Position acceleration;  // The change of the picture's velocity, in pixels a second.
};

class PanEstimator {
 public:
  // Whether so few landmarks are in place that detections far from them should be offered too.
  static bool is_displaced(std::span<const Landmark> landmarks);

  // Call it for each inferred frame, `step` seconds after the one before. The landmarks were last seen `seconds` ago.
  std::optional<Pan> estimate(std::span<const Landmark> landmarks, float step, float seconds);

  bool is_moving() const { return moving_for_ > 0; }

 private:
  float moving_for_ = 0;  // For how many more seconds the camera is taken to be on the move.
  Position last_rate_;    // The last frame's shift in pixels a second, less what went into velocities.
};

}  // namespace gsttorch
