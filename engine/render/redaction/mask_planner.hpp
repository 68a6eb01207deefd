// Chooses the masks of a recording, in which later frames are known too.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "engine/render/redaction/bridge.hpp"
#include "engine/render/redaction/camera_motion.hpp"
#include "engine/render/redaction/margin.hpp"
#include "engine/render/redaction/track_ends.hpp"

namespace gsttorch {

// What the model made of one frame.
struct ExaminedFrame {
  enum class State : std::uint8_t {
    inferred,
    skipped,
    truncated,  // There may be more objects than `objects` lists.
  };

  double seconds = 0;
  Size size;
  State state = State::skipped;
  CameraStep camera;  // Since the frame before.
  std::vector<Sighting> objects;
};

struct MaskRules {
  float padding = 0.2F;  // The share of a box's width and height that is added on each side.
  float look_ahead = 1;  // Seconds for which an object is hidden before it is found, and after it is lost.
  float max_gap = 10;    // The most seconds between two tracks that are joined.
  // If set, the caller hides each frame's own objects by their outlines, grown by `margin` of their size.
  bool outlines = false;
  float margin = kDefaultOutlineMargin;
};

struct FrameMasks {
  enum class Whole : std::uint8_t { no, truncated, skipped };

  Whole whole = Whole::no;    // Why the whole frame must be hidden, if it must.
  std::vector<Box> areas;     // In pixels of the frame, and inside it.
  std::vector<Box> outlined;  // The boxes of the objects that are left to the caller.
};

// Hides each box, each track's way before its start and after its end, and the gaps between tracks. A doubtful
// join of two tracks only adds masks. It holds a few seconds of boxes, however long the recording is.
class MaskPlanner {
 public:
  // A frame with more objects is hidden whole.
  static constexpr int kMaxObjects = Bridge::kMaxObjects;

  explicit MaskPlanner(const MaskRules& rules) : rules_(rules) {}

  void add(const ExaminedFrame& examined);
  // No frame follows.
  void finish();
  // The masks of the oldest frame that has not been taken. There are none until enough later frames have been added.
  std::optional<FrameMasks> take();

 private:
  struct Frame {
    Viewpoint at;
    Size size;
    ExaminedFrame::State state = ExaminedFrame::State::skipped;
    std::int64_t shot = 0;  // Rises at each cut and each change of size.
    // The numbers of the examined frames on either side, once known. Skipped frames have no objects.
    std::optional<std::int64_t> previous;
    std::optional<std::int64_t> next;
    std::vector<LinkedSighting> objects;  // In pixels of the first frame.
    std::vector<TrackEnd> starts;
    std::vector<std::pair<TrackEnd, TrackEnd>> gaps;  // Those that begin here.
    std::vector<TrackEnd> ends;
  };

  struct EndPlace {
    std::int64_t frame = 0;
    std::size_t index = 0;
  };

  Frame& frame(std::int64_t number) { return frames_[number - first_]; }
  std::int64_t end() const { return first_ + std::ssize(frames_); }
  Frame* held(std::optional<std::int64_t> number) { return number && *number >= first_ ? &frame(*number) : nullptr; }

  void link_newest();
  void find_track_ends(std::int64_t number);
  bool is_continued(const Frame& here, const LinkedSighting& object, bool forwards);
  void add_track_end(const Frame& here, const LinkedSighting& object, bool is_start, std::vector<TrackEnd>& ends);
  TrackEnd track_end(const Frame& here, const LinkedSighting& object, bool is_start);
  void join_tracks(Frame& here);
  bool is_ready(const Frame& here);
  void add_areas_beyond_ends(std::int64_t number, std::vector<Box>& areas);
  bool add_bridged(const Frame& here, std::vector<Box>& areas);

  MaskRules rules_;
  Size picture_;  // The first frame's size.
  std::deque<Frame> frames_;
  // Frames count from 0. These are the numbers of the first that is held, that has not been taken, and whose track
  // ends have not been found.
  std::int64_t first_ = 0;
  std::int64_t taken_ = 0;
  std::int64_t settled_ = 0;
  std::optional<std::int64_t> last_examined_;
  bool is_finished_ = false;
  std::vector<TrackEnd> lost_;                            // Ends that a later track may continue, oldest first.
  std::vector<EndPlace> lost_places_;                     // Where each is held.
  std::vector<std::pair<TrackEnd, TrackEnd>> open_gaps_;  // Those that span the frame that is taken next.
  std::optional<Bridge> bridge_;
  std::optional<std::int64_t> bridge_end_;
};

}  // namespace gsttorch
