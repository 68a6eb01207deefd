#include "engine/core/frame_analysis.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "engine/core/frame_mapping.hpp"
#include "engine/core/object_geometry.hpp"
#include "engine/core/parents.hpp"

namespace gsttorch {
namespace {

template <class T>
void move_to_end(std::vector<T>& from, std::vector<T>& to) {
  to.insert(to.end(), std::make_move_iterator(from.begin()), std::make_move_iterator(from.end()));
}

void map_objects(std::vector<Detection>& objects, const FrameTransform& transform) {
  std::vector<Detection> shown;
  shown.reserve(objects.size());
  for (Detection& object : objects) {
    if (std::optional<Detection> mapped = transform.map(std::move(object))) shown.push_back(std::move(*mapped));
  }
  objects = std::move(shown);
}

}  // namespace

FrameAnalysis FrameAnalysis::blank(Size frame) {
  return {.frame = frame, .coverage = {CoverageEntry{.visible = whole_box(frame)}}};
}

Detection& FrameAnalysis::add(Detection object) {
  object.id = next_id++;
  return objects.emplace_back(std::move(object));
}

void FrameAnalysis::append(FrameAnalysis other) {
  source = std::max(source, other.source);
  objects.reserve(objects.size() + other.objects.size());
  for (Detection& object : other.objects) add(std::move(object));
  move_to_end(other.unreported, unreported);
  move_to_end(other.attributes, attributes);
  move_to_end(other.coverage, coverage);
  move_to_end(other.zones, zones);
  if (other.tracker) {
    TrackerState& own = tracker ? *tracker : tracker.emplace();
    own.max_age_seconds = std::max(own.max_age_seconds, other.tracker->max_age_seconds);
    own.observed = own.observed || other.tracker->observed;
    own.overlooked.insert(own.overlooked.end(), other.tracker->overlooked.begin(), other.tracker->overlooked.end());
  }
}

void FrameAnalysis::apply(const FrameTransform& transform) {
  map_objects(objects, transform);
  settle_parents(objects);
  map_objects(unreported, transform);
  for (CoverageEntry& entry : coverage) {
    entry.located = entry.located && transform.known && transform.input == frame;
    entry.visible = entry.located ? overlap_of(transform.map(entry.visible), transform.visible) : transform.visible;
    entry.region = transform.map(entry.region);
    for (Box& area : entry.skipped_areas) area = transform.map(area);
    for (PossibleArea& possible : entry.possible_areas) {
      possible.object = moved(std::move(possible.object), as_homography(transform));
      possible.area = transform.map(possible.area);
    }
  }
  frame = transform.output;
}

bool FrameAnalysis::has(CoverageEntry::Kind kind) const {
  return std::ranges::find(coverage, kind, &CoverageEntry::kind) != coverage.end();
}

bool FrameAnalysis::is_truncated() const {
  return std::ranges::any_of(coverage, &CoverageEntry::truncated);
}

}  // namespace gsttorch
