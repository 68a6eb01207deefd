// Follows objects from frame to frame, after ByteTrack (Zhang et al., 2022): high-confidence detections are matched
// first, and the rest may then keep a track going. Boxes are compared with a margin, as in C-BIoU (Yang et al., 2023),
// but one that grows with the filter's uncertainty. Objects that move too far between frames to overlap are matched by
// distance. Embeddings weigh each match, and bring back the ids of objects that were hidden.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "engine/analytics/tracking/box_index.hpp"
#include "engine/analytics/tracking/confidence.hpp"
#include "engine/analytics/tracking/pan.hpp"
#include "engine/analytics/tracking/track.hpp"
#include "engine/core/frame.hpp"
#include "engine/core/frame_analysis.hpp"

namespace gsttorch {

struct FrameTime {
  double seconds = 0;       // Never goes back.
  std::uint64_t stamp = 0;  // The frame's timestamp, which only goes into TrackInfo.
};

// One thread at a time.
class Tracker {
 public:
  // How long a track may go without a detection and keep its id.
  void set_max_age(double seconds) { max_age_ = seconds; }
  // How long it may do so if its looks then show who it is.
  void set_reid_age(double seconds) { reid_age_ = seconds; }
  // Whether frames are stored on their side, so that a box's width is its object's height.
  void set_transposed(bool transposed) { transposed_ = transposed; }

  // For an inferred frame. Sets each object's track, which has no id until there is enough evidence for it, and adds
  // the answers that its track has had. Boxes must have an area, and lie in the frame. A track is overlooked, and not
  // missed, if `coverage` says that its tile, its parent's crop or its detector was skipped.
  void update(FrameTime time, Size frame, std::span<Detection> objects, std::span<const CoverageEntry> coverage = {});

  // These two are for the frame of the last update(). The new objects' own ids count from `first_id`.
  std::vector<std::uint64_t> overlooked_paths() const;
  std::vector<Detection> predict_overlooked(int first_id) const;

  // For a frame that was either skipped or found empty, where the detector does not say which. Tracks age by it.
  void pass(FrameTime time);

  // For a frame that was not inferred: where the objects of the last inferred one are now. Nothing, if that is too long
  // ago. The objects' own ids count from `first_id`.
  std::optional<std::vector<Detection>> predict(FrameTime time, Size frame, int first_id = 0);

  // Ends every track. Their ids are not used again.
  void reset();

  std::size_t track_count() const { return tracks_.size(); }
  // Whether the camera has panned in the last ten seconds.
  bool is_panning() const { return pan_.is_moving(); }

 private:
  using MatchKind = tracking::MatchKind;
  using Track = tracking::Track;

  struct Observation {
    Detection* object = nullptr;
    float confidence = 0;
    Truncation cut;
    int parent = kUnmatched;  // Another observation.
    int depth = 0;            // The number of its ancestors.
    int track = kUnmatched;
    float view = 1;        // The share of it that no other box covers. It is measured only if it has a look.
    bool alone = false;    // It is free, and overlaps none that has a track.
    bool repeats = false;  // It lies on an object that has an id, and looks like it.
  };

  struct Departed {
    std::string label;
    Look look;
  };

  void follow_size(Size frame);
  void age(double seconds);
  void advance_to(double seconds);
  void load_detections(std::span<Detection> objects);

  // In overlooking.cpp.
  void find_overlooked(std::span<const CoverageEntry> coverage);
  void overlook_child(Track& child, const Box& before, const Track& parent, bool has_skipped_crops) const;

  // In prediction.cpp.
  std::vector<Detection> predict_objects(float elapsed, int first_id, bool only_overlooked) const;

  // In panning.cpp.
  void follow_pan();
  std::vector<const Track*> landmark_tracks() const;
  void describe_landmark(const Track& track, bool is_displaced, Landmark& landmark);
  Position picture_velocity() const;

  // In association.cpp.
  void associate();
  template <class TrackFilter, class ObservationFilter, class Propose>
  void match(MatchKind match_kind, const TrackFilter& takes_part, const ObservationFilter& is_eligible,
             const Propose& propose);
  bool has_looks_of_all(const Track& track, std::ptrdiff_t first) const;
  void weigh_by_looks(const Track& track, std::ptrdiff_t first);
  void keep_to_parent(const Track& track, MatchKind match_kind, std::ptrdiff_t first);
  void match_children();
  void match_by_looks();
  void match_parts();
  void match_jumps();
  float sizes_travelled(const Track& track) const;
  float spread_of(const Track& track) const;
  BoxPair compared(const Track& track, const Box& expected, int column) const;
  void propose_by_overlap(int row, const Box& expected, float margin, float min_similarity);
  void propose_by_part(int row);
  void propose_by_distance(int row, float spread);
  std::span<const int> wanted_in(Box area);

  // In appearance.cpp.
  void read_looks();
  // The log of how much likelier the observation's look is for the track's object than for another.
  float likeness(const Track& track, int column) const;
  void learn_scales();
  const Look* stranger_to(std::span<const Track* const> followed, std::size_t place) const;
  void remember_look(Track& track);

  // In recognition.cpp.
  void follow_looks();
  void part_from_id(std::size_t row);
  void find_repeats();
  void recognise();
  void propose_earlier_selves(int row, std::span<const int> lost);
  std::optional<float> cost_of_way(const Track& lost, const Track& track) const;
  static void take_over(Track& track, Track& earlier);

  template <class ObservationFilter>
  bool want(const ObservationFilter& is_wanted) {
    wanted_.resize(observations_.size());
    std::ranges::transform(observations_, wanted_.begin(), is_wanted);
    return std::ranges::find(wanted_, 1) != wanted_.end();
  }

  TruncatedBox truncated_box(int observation) const { return {boxes_[observation], observations_[observation].cut}; }
  void correct(Track& track);
  void follow_growth(Track& track) const;
  void start_tracks(bool is_first_frame);
  void link_parents();
  void observe(Track& track, FrameTime time);
  static void leave_trail(Track& track, TrackInfo& info, double now);
  bool duplicates_a_track(int observation);
  bool has_left(const Track& track) const;
  void prune();

  // The confidence from which a detection is matched in the first round.
  static constexpr float kHighConfidence = 0.6F;
  // Boxes that overlap this much are of one object, whatever their classes.
  static constexpr float kSameBoxIou = 0.6F;
  // After this many seconds, a speed no longer tells where an object is.
  static constexpr float kMaxPredictionSeconds = 4.0F;
  // A track that has been seen fewer times than this knows little of its speed.
  static constexpr int kHitsForVelocity = 3;

  double max_age_ = 2;
  double reid_age_ = 10;
  bool transposed_ = false;
  std::uint64_t last_id_ = 0;
  std::uint64_t last_serial_ = 0;
  Size frame_;
  std::optional<double> inferred_at_;
  float step_ = 0;  // The seconds between the last two inferred frames.
  ObservationClock clock_;
  std::vector<Track> tracks_;
  PanEstimator pan_;
  LookScales scales_;
  std::size_t samples_ = 0;  // That the scales have been offered.
  Departed departed_;        // The last object with a look that has left the picture.

  // These describe the current frame. They are members only to reuse their memory.
  std::vector<Observation> observations_;
  std::vector<Box> boxes_;
  std::vector<Look> looks_;
  bool has_looks_ = false;
  int generations_ = 1;
  int depth_ = 0;  // Of the generation that is being matched.
  BoxIndex index_;
  std::vector<std::uint8_t> wanted_;  // The observations that the index is to find.
  std::vector<AssignmentEdge> candidates_;
  std::vector<Landmark> landmarks_;
};

}  // namespace gsttorch
