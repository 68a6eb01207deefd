#include "engine/regions/results.hpp"

#include <algorithm>
#include <cstddef>
#include <functional>
#include <iterator>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "cuda/portable/boxes.hpp"
#include "engine/core/error.hpp"
#include "engine/regions/merge.hpp"
#include "engine/regions/parents.hpp"
#include "engine/render/redaction/unseen.hpp"

namespace gsttorch {
namespace {

// A parent that stands in for its children is hidden with the padding that it would get by default itself.
constexpr float kSkippedParentPadding = 0.2F;

// What the views of one subject have found.
struct SubjectViews {
  std::vector<ViewObjects> views;
  std::vector<Box> skipped;
};

// Sets the entry's vocabulary and `truncated`.
std::vector<SubjectViews> by_subject(const RegionPlan& plan, std::vector<FrameAnalysis> results, CoverageEntry& entry) {
  std::vector<SubjectViews> subjects(plan.subjects.size());
  for (std::size_t i = 0; i < results.size(); ++i) {
    FrameAnalysis& result = results[i];
    SubjectViews& subject = subjects[plan.roles[i].subject];
    const Box window = box_around(plan.views[i].area);
    if (result.source != ObjectSource::inferred) {
      subject.skipped.push_back(window);
      continue;
    }
    if (result.coverage.front().region.area() < window.area()) {
      throw Error(Error::Kind::bad_setting,
                  "The model's resizing cuts off the edges of what it is given, so a part of each tile or crop would "
                  "go unseen. Set resize=letterbox or resize=stretch.");
    }
    entry.vocabulary = result.coverage.front().vocabulary;
    entry.truncated = entry.truncated || result.is_truncated();
    std::ranges::move(result.unreported, std::back_inserter(result.objects));
    subject.views.push_back({window, std::move(result.objects)});
  }
  return subjects;
}

std::vector<Detection> objects_of(std::vector<MergedObject> merged) {
  std::vector<Detection> objects;
  objects.reserve(merged.size());
  for (MergedObject& each : merged) objects.push_back(std::move(each.object));
  return objects;
}

std::size_t most_kept(const DetectorFrame& frame) {
  return frame.keeps_surplus ? kMaxDetections : frame.max_detections;
}

// The fragments are added to `unreported`, if redaction needs them.
std::vector<Detection> merge_tiles(std::vector<ViewObjects> views, const Rect& area, const DetectorFrame& frame,
                                   std::vector<Detection>& unreported) {
  if (views.size() == 1) return std::move(views.front().objects);
  MergedViews merged = merge_views(views, box_around(area), ViewKind::tile, most_kept(frame));
  std::vector<Detection> objects = objects_of(std::move(merged.objects));
  if (frame.reports_fragments) {
    std::ranges::move(merged.fragments, std::back_inserter(objects));
    std::ranges::stable_sort(objects, std::greater(), &Detection::confidence);
  } else if (frame.keeps_surplus) {
    std::ranges::move(merged.fragments, std::back_inserter(unreported));
  }
  return objects;
}

// `ranked` has the most confident object first.
FrameAnalysis capped(std::vector<Detection> ranked, const DetectorFrame& frame, CoverageEntry entry) {
  const auto kept = static_cast<std::ptrdiff_t>(std::min(ranked.size(), most_kept(frame)));
  const std::ptrdiff_t reported = std::min<std::ptrdiff_t>(kept, frame.max_detections);
  entry.truncated = entry.truncated || kept < std::ssize(ranked);
  FrameAnalysis found{.coverage = {std::move(entry)}};
  found.unreported.assign(std::make_move_iterator(ranked.begin() + reported),
                          std::make_move_iterator(ranked.begin() + kept));
  ranked.resize(reported);
  found.objects = std::move(ranked);
  return found;
}

// Another vendor's label may be nearly a name in `within`. Such an object gets no crop, but redaction must not miss it.
bool may_be_parent(const Detection& object, const ClassChoice& within) {
  return within.may_include(object) || (!object.vocabulary && within.misspelling_of(object.label));
}

// Marks the parents whose crops were not seen in full, and lists every place where an unseen parent is or may be.
void note_unseen_parents(FrameAnalysis& analysis, const CropPlanner::Rules& rules, const std::unordered_set<int>& begun,
                         CoverageEntry& entry) {
  const float padding = kSkippedParentPadding + rules.style.margin;
  const auto skip = [&](const Detection& object, const Box& area) {
    if (!may_be_parent(object, rules.within) || area.intersection_area(entry.region) <= 0) return false;
    entry.skipped_areas.push_back(area.grown(padding * object.box.width(), padding * object.box.height()));
    return true;
  };
  for (Detection& object : analysis.objects) {
    if (!begun.contains(object.id) && skip(object, object.box)) object.crop_skipped = true;
  }
  for (const Detection& object : analysis.unreported) skip(object, object.box);
  for (const CoverageEntry& earlier : analysis.coverage) {
    for (const PossibleArea& possible : earlier.possible_areas) skip(possible.object, possible.area);
  }
  const Unseen unseen = unseen_areas(analysis, rules.within);
  std::ranges::transform(unseen.pictures, std::back_inserter(entry.skipped_areas), box_around);
  std::ranges::transform(unseen.margins, std::back_inserter(entry.skipped_areas), box_around);
}

}  // namespace

FrameAnalysis merge_frame(const DetectorFrame& frame, std::vector<FrameAnalysis> results) {
  if (results.size() == 1) return std::move(results.front());
  CoverageEntry entry{.kind = CoverageEntry::Kind::inferred, .region = box_around(frame.area.area)};
  SubjectViews picture = std::move(by_subject(frame.plan, std::move(results), entry).front());
  entry.skipped_areas = std::move(picture.skipped);
  std::vector<Detection> fragments;
  FrameAnalysis found =
      capped(merge_tiles(std::move(picture.views), frame.area.area, frame, fragments), frame, std::move(entry));
  std::ranges::move(fragments, std::back_inserter(found.unreported));
  found.source = ObjectSource::inferred;
  return found;
}

bool add_children(FrameAnalysis& analysis, const DetectorFrame& frame, const CropPlanner::Rules& rules,
                  std::vector<FrameAnalysis> results) {
  CoverageEntry entry{.kind = CoverageEntry::Kind::skipped,
                      .region = box_around(frame.area.area),
                      .vocabulary = frame.vocabulary,
                      .is_within = true,
                      .visible = whole_box(analysis.frame)};
  std::vector<SubjectViews> subjects = by_subject(frame.plan, std::move(results), entry);
  std::unordered_map<int, Detection*> by_id;
  for (Detection& object : analysis.objects) by_id.emplace(object.id, &object);

  std::vector<ViewObjects> crops;
  std::vector<const Detection*> parents;
  std::unordered_set<int> begun;
  std::vector<Detection> fragments;
  for (std::size_t i = 0; i < subjects.size(); ++i) {
    const auto& [area, id] = frame.plan.subjects[i];
    // Whoever shares the buffer may have removed the parent in the meantime.
    const auto parent = by_id.find(id);
    if (parent == by_id.end() || subjects[i].views.empty()) continue;
    begun.insert(id);
    parent->second->crop_skipped = parent->second->crop_skipped || !subjects[i].skipped.empty();
    std::ranges::copy(subjects[i].skipped, std::back_inserter(entry.skipped_areas));
    crops.push_back({box_around(area), merge_tiles(std::move(subjects[i].views), area, frame, fragments)});
    parents.push_back(parent->second);
  }
  note_unseen_parents(analysis, rules, begun, entry);
  const bool has_no_parents = entry.skipped_areas.empty() && analysis.source != ObjectSource::none;
  if (!begun.empty() || has_no_parents) entry.kind = CoverageEntry::Kind::inferred;

  std::vector<MergedObject> children = merge_views(crops, entry.region, ViewKind::crop, most_kept(frame)).objects;
  choose_parents(children, parents, frame.area.orientation);
  FrameAnalysis found = capped(objects_of(std::move(children)), frame, std::move(entry));
  const bool lists_all = !found.is_truncated() && found.unreported.empty();
  for (Detection& child : found.objects) analysis.add(std::move(child));
  std::ranges::move(found.unreported, std::back_inserter(analysis.unreported));
  std::ranges::move(fragments, std::back_inserter(analysis.unreported));
  analysis.coverage.push_back(std::move(found.coverage.front()));
  return lists_all;
}

}  // namespace gsttorch
