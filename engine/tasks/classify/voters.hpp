// Decides when a classifier looks at each track again.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <unordered_map>
#include <vector>

#include "engine/tasks/classify/vote.hpp"

namespace gsttorch {

// A track's votes. The frames in flight share it, and only the thread that collects their results reads or counts them.
struct TrackVotes {
  std::vector<Vote> votes;               // One for each of the model's attributes.
  std::atomic<bool> missed_look{false};  // Overload has dropped a crop, so the track is due again.
};

// It belongs to the thread that submits frames. Its choices never depend on an answer, since that may still be in
// flight, and a file's results would then depend on timing.
class Voters {
 public:
  struct Rules {
    double interval_seconds = 1;
    double max_age_seconds = 2;  // A track that has been absent for longer is forgotten.
  };

  // Call this before the other methods, for each frame. `seconds` never goes back.
  void begin_frame(double seconds, const Rules& rules, std::size_t objects);
  void forget(std::uint64_t track) { tracks_.erase(track); }

  // Notes that the track is in this frame.
  std::shared_ptr<TrackVotes> votes_of(std::uint64_t track);
  // A track is due on its first few frames, when it has grown by a fifth, and after each interval. An object without a
  // track id is always due.
  bool is_due(const Detection& object) const;
  void note_look(const Detection& object);

  std::size_t size() const { return tracks_.size(); }

 private:
  struct Track {
    std::shared_ptr<TrackVotes> votes = std::make_shared<TrackVotes>();
    double seen_at = 0;
    double looked_at = 0;
    float largest_area = 0;  // Among the looks.
    int early_looks = 0;
  };

  std::unordered_map<std::uint64_t, Track> tracks_;
  Rules rules_;
  double now_ = 0;
  double swept_at_ = 0;
};

}  // namespace gsttorch
