// What the tracker knows of one object.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "engine/analytics/tracking/assignment.hpp"
#include "engine/analytics/tracking/kalman_filter.hpp"
#include "engine/analytics/tracking/looks.hpp"
#include "engine/analytics/tracking/observation_clock.hpp"
#include "engine/analytics/tracking/truncation.hpp"
#include "engine/core/detection.hpp"

namespace gsttorch::tracking {

// How a track found its detection.
enum class MatchKind : std::uint8_t { overlap, distance, part, jump, in_place, unpanned };

struct EarlyObservation {
  double seconds = 0;
  TrailPoint point;
};

struct Sighting {
  Box box;
  ObservationClock::Reading when;
};

// A track as it would be if the camera had stood still since it was seen.
struct Unpanned {
  KalmanFilter filter;
  Box last;
};

// The track of the object in whose crop a track's own was found, and that object's box at the time.
struct ParentTrack {
  std::uint64_t serial = 0;
  Box box;
};

struct Track {
  KalmanFilter filter;
  std::optional<Unpanned> unpanned;
  TruncatedBox last;  // It moves with the camera, which `latest` does not.
  Detection latest;
  std::uint64_t serial = 0;  // Unlike an id, every track has one.
  std::optional<std::uint64_t> id;
  std::optional<std::uint64_t> path;  // As in TrackInfo. It is set along with the first id.
  std::optional<std::uint64_t> first_seen;
  std::vector<EarlyObservation> early;  // Until it has an id.
  float unseen_seconds = 0;
  float predicted_seconds = 0;  // The part of those for which the filter has run.
  ObservationClock::Reading observed_at;
  std::optional<float> last_growth;  // Between its last two boxes, if both were whole.
  float evidence = 0;
  int hits = 0;
  int misses = 0;  // Inferred frames since it was seen.
  int match = kUnmatched;
  MatchKind match_kind = MatchKind::overlap;  // Of its latest match.
  bool jumped = false;                        // Its last match was a long jump, which the next must confirm.
  bool interrupted = false;                   // There has been an outage since it was seen.
  bool dormant = false;                       // Its motion says too little, and only its looks can bring it back.
  bool overlooked = false;                    // No model looked for it in the last inferred frame.
  std::optional<Box> awaited_tile;

  int depth = 0;  // The number of its object's ancestors.
  std::optional<ParentTrack> parent;

  Appearance appearance;
  Sighting began;
  Sighting trusted;            // The latest at which it looked like itself.
  Sighting doubted;            // The first since then, if there is any doubt.
  double at_risk_until = 0;    // It may have gone over to another object shortly before this time.
  std::int64_t sought_in = 0;  // The last frame in which it looked for its earlier self.

  bool confirmed() const { return id.has_value(); }
  bool has_looks() const { return !appearance.lasting.empty(); }
  // With what the picture's edge has cut off.
  Box whole_latest_box() const { return last.cut.completed(latest.box, filter.box().width(), filter.box().height()); }
};

}  // namespace gsttorch::tracking
