#include "engine/render/redaction/mask_planner.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>

#include "engine/render/redaction/merging.hpp"

namespace gsttorch {
namespace planning_masks {

using namespace box_motion;

namespace {

using State = ExaminedFrame::State;

constexpr double kLeastFrameSeconds = 0.001;
constexpr float kVelocitySeconds = 0.5F;     // A track's velocity is measured over this time.
constexpr float kDuplicateSeconds = 0.45F;   // A shorter track that lies on another is taken for the same object.
constexpr float kSameObjectIou = 0.6F;       // Two boxes of one frame that overlap more are one object.
constexpr float kMaxSkippedSeconds = 2;      // Between two inferred frames, as torchoverlay's mask-wait.
constexpr float kLeastCoveredShare = 0.95F;  // Of a box by the next one's mask. With less, part of the object was lost.
constexpr float kLeastPadding = 0.2F;        // For that test, since boxes jitter.
constexpr float kLeastMargin = 0.2F;         // Likewise, with outlines.
constexpr float kSureJoinCost = 0.8F;        // Two boxes that differ by less are one object, as in a Bridge.
constexpr std::size_t kMaxLostTracks = 2000;

Box rescaled(const Box& box, Size from, Size to) {
  const float across = static_cast<float>(to.width) / static_cast<float>(from.width);
  const float down = static_cast<float>(to.height) / static_cast<float>(from.height);
  return {box.left * across, box.top * down, box.right * across, box.bottom * down};
}

std::vector<Detection> as_detections(const std::vector<LinkedSighting>& objects) {
  std::vector<Detection> detections(objects.size());
  std::ranges::transform(objects, detections.begin(),
                         [](const Sighting& object) { return Detection{.box = object.box}; });
  return detections;
}

// Another box of the frame that shows the same object, and whose track goes on past the given end.
const LinkedSighting* twin_of(const LinkedSighting& object, std::span<const LinkedSighting> frame, bool is_start) {
  const auto twin = std::ranges::find_if(frame, [&](const LinkedSighting& each) {
    return &each != &object && (is_start ? each.previous : each.next) != LinkedSighting::kNone &&
           each.box.iou(object.box) > kSameObjectIou;
  });
  return twin == frame.end() ? nullptr : &*twin;
}

}  // namespace
}  // namespace planning_masks

void MaskPlanner::add(const ExaminedFrame& examined) {
  using namespace planning_masks;
  Frame added{.at = {examined.seconds}, .size = examined.size, .state = examined.state, .previous = last_examined_};
  if (frames_.empty()) {
    picture_ = examined.size;
  } else {
    const Frame& last = frames_.back();
    added.at = {std::max(examined.seconds, last.at.seconds + kLeastFrameSeconds),
                last.at.scene_x + double{examined.camera.across} * picture_.width,
                last.at.scene_y + double{examined.camera.down} * picture_.height};
    added.shot = last.shot + (examined.camera.is_cut || examined.size != last.size ? 1 : 0);
  }
  for (Sighting object : examined.objects) {
    const Box& box = object.box;
    if (std::ssize(added.objects) == kMaxObjects || !std::isfinite(box.left + box.top + box.right + box.bottom)) {
      added.state = State::truncated;
      continue;
    }
    object.box = rescaled(overlap_of(box, whole_box(examined.size)), examined.size, picture_);
    added.objects.push_back({object});
  }
  frames_.push_back(std::move(added));
  if (frames_.back().state != State::skipped) link_newest();

  // A frame's links are final once two more frames have been examined. A long run of skipped frames ends the wait.
  for (; settled_ < end(); ++settled_) {
    const Frame& here = frame(settled_);
    const float waited = frames_.back().at.seconds_since(here.at);
    const bool is_linked = here.state == State::skipped || (here.next && frame(*here.next).next);
    const bool has_paused = frames_.back().state == State::skipped && waited > 2 * kMaxSkippedSeconds;
    if (waited < kVelocitySeconds || !(is_linked || has_paused)) break;
    find_track_ends(settled_);
  }
}

void MaskPlanner::finish() {
  is_finished_ = true;
  for (; settled_ < end(); ++settled_) find_track_ends(settled_);
}

void MaskPlanner::link_newest() {
  const std::int64_t newest = end() - 1;
  const std::optional<std::int64_t> previous = std::exchange(last_examined_, newest);
  if (!previous) return;
  for (std::int64_t number = std::max(*previous, first_); number < newest; ++number) frame(number).next = newest;
  if (*previous < settled_) return;
  Frame& before = frame(*previous);
  Frame& after = frame(newest);
  if (before.shot != after.shot) return;
  Frame* earlier = held(before.previous);
  link_sightings(earlier != nullptr ? std::span(earlier->objects) : std::span<LinkedSighting>(), before.objects,
                 after.objects, {after.at.seconds_since(before.at), after.at.shift_since(before.at), picture_});
}

void MaskPlanner::find_track_ends(std::int64_t number) {
  Frame& here = frame(number);
  for (const LinkedSighting& object : here.objects) {
    if (!is_continued(here, object, false)) add_track_end(here, object, true, here.starts);
    if (!is_continued(here, object, true)) add_track_end(here, object, false, here.ends);
  }
  join_tracks(here);
  lost_.insert(lost_.end(), here.ends.begin(), here.ends.end());
  for (std::size_t i = 0; i < here.ends.size(); ++i) lost_places_.push_back({number, i});
}

// A box that shrinks to someone's legs ends a track too, and one that grows back starts one.
bool MaskPlanner::is_continued(const Frame& here, const LinkedSighting& object, bool forwards) {
  using namespace planning_masks;
  const Frame* there = held(forwards ? here.next : here.previous);
  const int index = forwards ? object.next : object.previous;
  if (there == nullptr || index == LinkedSighting::kNone) return false;
  const LinkedSighting& other = there->objects[index];
  const Offset velocity = forwards ? other.velocity : object.velocity;
  const Box expected = moved(object.box, velocity * there->at.seconds_since(here.at));
  const float margin = std::max(rules_.margin, kLeastMargin) * size_of(other.box);
  const Box mask = rules_.outlines ? other.box.grown(margin, margin) : padded(other.box, kLeastPadding);
  const auto is_covered = [&](const Box& box) {
    const Box shown = overlap_of(box, whole_box(picture_));
    return shown.intersection_area(mask) >= kLeastCoveredShare * shown.area();
  };
  return is_covered(object.box) || is_covered(expected);
}

// A fast object may be found in only two frames. Those may also be two objects, so both possibilities get a mask.
void MaskPlanner::add_track_end(const Frame& here, const LinkedSighting& object, bool is_start,
                                std::vector<TrackEnd>& ends) {
  const TrackEnd& end = ends.emplace_back(track_end(here, object, is_start));
  LinkedSighting guessed = object;
  guessed.previous = object.guessed_previous;
  guessed.next = object.guessed_next;
  if (end.followed_seconds > 0 || object.confidence < kSureConfidence) return;
  if (const TrackEnd other = track_end(here, guessed, is_start); other.followed_seconds > 0) ends.push_back(other);
}

// Follows the track away from its end, to measure its velocity.
TrackEnd MaskPlanner::track_end(const Frame& here, const LinkedSighting& object, bool is_start) {
  using namespace planning_masks;
  TrackEnd end{.sighting = static_cast<const Sighting&>(object), .at = here.at, .confidence = object.confidence};
  const Frame* there = &here;
  const LinkedSighting* other = &object;
  while (end.followed_seconds < kVelocitySeconds) {
    const Frame* further = held(is_start ? there->next : there->previous);
    const int index = is_start ? other->next : other->previous;
    if (further == nullptr || index == LinkedSighting::kNone) break;
    there = further;
    other = &there->objects[index];
    end.followed_seconds = std::abs(there->at.seconds_since(here.at));
    end.confidence = std::max(end.confidence, other->confidence);
  }
  const Box picture = whole_box(picture_);
  if (there != &here) {
    const Offset way =
        way_between(completed(object.box, other->box, picture), completed(other->box, object.box, picture));
    const float per_second = 1 / there->at.seconds_since(here.at);
    end.velocity = way * per_second;
    end.velocity_in_scene = (way - there->at.shift_since(here.at)) * per_second;
  }
  const Box beyond = moved(object.box, end.velocity * (is_start ? -kVelocitySeconds : kVelocitySeconds));
  const auto goes_on = [&](const LinkedSighting& each) {
    return (is_start ? each.previous : each.next) != LinkedSighting::kNone;
  };
  const auto covers_it = [&](const LinkedSighting& each) {
    return goes_on(each) && each.box.intersection_area(object.box) > object.box.area() / 2;
  };
  const bool is_duplicate = end.followed_seconds < kDuplicateSeconds && std::ranges::any_of(here.objects, covers_it);
  end.is_in_view = !goes_on(object) && !is_duplicate && beyond.intersection_area(picture) > beyond.area() / 2;
  // Models often give someone a second box for a moment. Its jitter is no motion, and would hide a whole close-up.
  const LinkedSighting* twin = is_duplicate && !goes_on(object) ? twin_of(object, here.objects, is_start) : nullptr;
  if (twin != nullptr && twin_of(*other, there->objects, is_start) != nullptr) {
    end.is_second_box = true;
  }
  return end;
}

void MaskPlanner::join_tracks(Frame& here) {
  std::vector<bool> is_over(lost_.size());
  const auto forget = [&] {
    std::size_t kept = 0;
    for (std::size_t i = 0; i < lost_.size(); ++i) {
      if (is_over[i]) continue;
      lost_[kept] = lost_[i];
      lost_places_[kept++] = lost_places_[i];
    }
    lost_.resize(kept);
    lost_places_.resize(kept);
    is_over.assign(kept, false);
  };
  for (std::size_t i = 0; i < lost_.size(); ++i) {
    is_over[i] =
        here.at.seconds_since(lost_[i].at) > rules_.max_gap || lost_.size() - i > planning_masks::kMaxLostTracks;
  }
  forget();
  for (const auto& [cost, from, to] : pair_track_ends(lost_, here.starts, picture_)) {
    frame(lost_places_[from].frame).gaps.emplace_back(lost_[from], here.starts[to]);
    is_over[from] = true;
    if (cost > planning_masks::kSureJoinCost) continue;
    const float seconds = here.at.seconds_since(lost_[from].at);
    here.starts[to].missing_seconds = frame(lost_places_[from].frame).ends[lost_places_[from].index].missing_seconds =
        seconds;
  }
  forget();
}

bool MaskPlanner::is_ready(const Frame& here) {
  if (is_finished_) return true;
  if (settled_ <= taken_ + 1) return false;
  const float known = frame(settled_ - 1).at.seconds_since(here.at);
  return known > std::max({rules_.look_ahead, rules_.max_gap, planning_masks::kMaxSkippedSeconds});
}

std::optional<FrameMasks> MaskPlanner::take() {
  using namespace planning_masks;
  if (taken_ == end() || !is_ready(frame(taken_))) return std::nullopt;
  const Frame& here = frame(taken_);
  std::vector<Box> areas;
  areas.reserve(here.objects.size());
  FrameMasks masks;
  for (const Sighting& object : here.objects) {
    if (rules_.outlines) {
      masks.outlined.push_back(rescaled(object.box, picture_, here.size));
    } else {
      areas.push_back(padded(object.box, rules_.padding));
    }
  }
  add_areas_beyond_ends(taken_, areas);
  std::erase_if(open_gaps_, [&](const auto& gap) { return gap.second.at.seconds <= here.at.seconds; });
  for (const auto& [lost, found] : open_gaps_) {
    std::ranges::copy(areas_between(lost, found, here.at, rules_.padding), std::back_inserter(areas));
  }
  open_gaps_.insert(open_gaps_.end(), here.gaps.begin(), here.gaps.end());

  if (here.state == State::truncated) {
    masks.whole = FrameMasks::Whole::truncated;
  } else if (here.state == State::skipped && !add_bridged(here, areas)) {
    masks.whole = FrameMasks::Whole::skipped;
  } else {
    for (Box& area : areas) area = overlap_of(rescaled(area, picture_, here.size), whole_box(here.size));
    std::erase_if(areas, [](const Box& area) { return area.area() <= 0; });
    masks.areas = merge_similar(areas);
  }

  ++taken_;
  const float kept_seconds = std::max(rules_.look_ahead, kMaxSkippedSeconds);
  for (; first_ + 2 < taken_ && here.at.seconds_since(frames_.front().at) > kept_seconds; ++first_) frames_.pop_front();
  return masks;
}

// However far apart the frames are, an object is hidden for at least one frame beyond each end.
void MaskPlanner::add_areas_beyond_ends(std::int64_t number, std::vector<Box>& areas) {
  if (rules_.look_ahead <= 0) return;
  const Viewpoint& now = frame(number).at;
  const auto is_near = [&](std::int64_t other) {
    return std::abs(other - number) == 1 ||
           std::abs(frame(other).at.seconds - now.seconds) < rules_.look_ahead + planning_masks::kLeastFrameSeconds;
  };
  const auto add_areas = [&](const std::vector<TrackEnd>& ends) {
    for (const TrackEnd& end : ends) {
      if (std::abs(now.seconds_since(end.at)) >= end.missing_seconds) continue;
      std::ranges::copy(areas_beyond(end, now, rules_.look_ahead, rules_.padding), std::back_inserter(areas));
    }
  };
  for (std::int64_t other = number - 1; other >= first_ && is_near(other); --other) add_areas(frame(other).ends);
  for (std::int64_t other = number + 1; other < end() && is_near(other); ++other) add_areas(frame(other).starts);
}

// Returns false if the inferred frames around a skipped one do not tell what it shows.
bool MaskPlanner::add_bridged(const Frame& here, std::vector<Box>& areas) {
  using namespace planning_masks;
  const Frame* before = held(here.previous);
  const Frame* after = held(here.next);
  if (before == nullptr || after == nullptr || before->state != State::inferred || after->state != State::inferred) {
    return false;
  }
  const float seconds = after->at.seconds_since(before->at);
  if (before->shot != after->shot || seconds > kMaxSkippedSeconds + kLeastFrameSeconds) return false;
  if (!bridge_ || bridge_end_ != here.next) {
    const Bridge* earlier = bridge_ && bridge_end_ == here.previous ? &*bridge_ : nullptr;
    bridge_ =
        Bridge(as_detections(before->objects), as_detections(after->objects), seconds, whole_box(picture_), earlier);
    bridge_end_ = here.next;
  }
  for (const auto& [object, area] : bridge_->at(here.at.seconds_since(before->at))) {
    areas.push_back(area.grown(rules_.padding * object.box.width(), rules_.padding * object.box.height()));
  }
  return true;
}

}  // namespace gsttorch
