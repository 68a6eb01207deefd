#include "gst/meta/metadata.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "gst/meta/analysis_meta.hpp"
#include "gst/meta/standard_metas.hpp"

namespace gsttorch {
namespace {

using AnalysisKind = FrameAnalysis::Kind;

// The objects of our own analyses, where they now lie. A standard entry holds whole pixels and no class id, and its id
// changes when a filter drops an earlier one. So it finds its original by its label, confidence and place.
class Originals {
 public:
  explicit Originals(std::span<const CarriedAnalysis> analyses) {
    for (const CarriedAnalysis& carried : analyses) {
      for (const Detection& object : carried.analysis->objects) {
        originals_.push_back({&object, carried.placement.map(object), &carried});
      }
    }
  }

  // Gives the entry its class and, unless an application has moved it, its exact box.
  void refine(Detection& entry) {
    Original* original = find(entry, true);
    const bool in_place = original != nullptr;
    if (!in_place) original = find(entry, false);
    if (original == nullptr) return;
    original->taken = true;
    original->listed = in_place;
    next_ = original - originals_.data() + 1;
    entry.class_id = original->object->class_id;
    entry.vocabulary = original->object->vocabulary;
    if (!in_place) return;
    const Detection placed = original->placed.value_or(Detection());
    entry.box = placed.box;
    if (placed.is_predicted() && !entry.track) entry.track = TrackInfo{.predicted = true};
  }

  std::vector<Detection> unlisted() const {
    std::vector<Detection> objects;
    for (const Original& original : originals_) {
      if (!original.listed && original.placed && original.carried->placement.known) objects.push_back(*original.placed);
    }
    return objects;
  }

  std::size_t count(const std::string& label) const {
    return std::ranges::count(originals_, label, [](const Original& original) { return original.object->label; });
  }

 private:
  struct Original {
    const Detection* object = nullptr;
    std::optional<Detection> placed;  // Nothing if it has been cropped away.
    const CarriedAnalysis* carried = nullptr;
    bool taken = false;
    bool listed = false;
  };

  static bool lies_at(const Original& original, const Detection& entry) {
    const PicturePlacement& placement = original.carried->placement;
    if (!placement.known || original.carried->entries_misplaced) return placement.known;
    // Our rounding, scaled; and that of each filter.
    const float scale = std::max(std::abs(placement.x.scale), std::abs(placement.y.scale));
    const float slack = placement.has_moved() ? 3 + 2 * scale : 1;
    // Some filters clip entries, and some do not.
    const Box ours = overlap_of(placement.map(original.object->box), placement.area);
    const Box theirs = overlap_of(entry.box, placement.area);
    return std::max({std::abs(ours.left - theirs.left), std::abs(ours.top - theirs.top),
                     std::abs(ours.right - theirs.right), std::abs(ours.bottom - theirs.bottom)}) <= slack;
  }

  // Entries keep their order, so the next original is nearly always the one.
  Original* find(const Detection& entry, bool by_place) {
    for (std::size_t i = 0; i < originals_.size(); ++i) {
      Original& original = originals_[(next_ + i) % originals_.size()];
      if (original.taken || original.object->confidence != entry.confidence) continue;
      if (original.object->label == entry.label && (!by_place || lies_at(original, entry))) return &original;
    }
    return nullptr;
  }

  std::vector<Original> originals_;
  std::size_t next_ = 0;
};

// Most regions repeat an entry. Others are from a detector that writes only regions, or hold a classifier's answers.
void add_regions(std::vector<Detection>& objects, std::vector<Detection> regions, const Originals& originals) {
  constexpr float kSameBox = 0.6F;
  const std::size_t entries = objects.size();
  std::map<std::string, std::size_t> counts;
  for (const Detection& region : regions) ++counts[region.label];
  // Our own regions stay behind when an application takes their entries out.
  std::erase_if(counts, [&](const auto& count) { return count.second <= originals.count(count.first); });
  for (Detection& region : regions) {
    const bool may_be_new = counts.contains(region.label);
    if (!may_be_new && region.attributes.empty()) continue;
    const auto likeness = [&](const Detection& entry) {
      return entry.label == region.label ? entry.box.iou(region.box) : 0;
    };
    const std::span listed(objects.data(), entries);
    const auto twin = std::ranges::max_element(listed, {}, likeness);
    if (twin != listed.end() && likeness(*twin) > kSameBox) {
      if (twin->attributes.empty()) twin->attributes = std::move(region.attributes);
    } else if (may_be_new) {
      objects.push_back(std::move(region));
    }
  }
}

// videocrop moves boxes without clipping them.
void clip(FrameObjects& found, Size frame) {
  const PicturePlacement as_it_is = PicturePlacement::whole(frame);
  std::vector<Detection> objects;
  std::vector<unsigned> entries;
  for (std::size_t i = 0; i < found.objects.size(); ++i) {
    std::optional<Detection> shown = as_it_is.map(std::move(found.objects[i]));
    if (!shown) continue;
    objects.push_back(std::move(*shown));
    if (i < found.entries.size()) entries.push_back(found.entries[i]);
  }
  found.objects = std::move(objects);
  found.entries = std::move(entries);
}

Analysis how_analysed(const FrameObjects& found, bool has_relations, std::span<const CarriedAnalysis> analyses) {
  const auto any = [&](AnalysisKind kind) {
    return std::ranges::any_of(analyses, [&](const CarriedAnalysis& each) { return each.analysis->kind == kind; });
  };
  if (!has_relations && found.objects.empty()) return Analysis::none;
  if (any(AnalysisKind::inferred) || any(AnalysisKind::imported) || any(AnalysisKind::tracked)) {
    return Analysis::inferred;
  }
  const bool all_predicted = std::ranges::all_of(found.objects, &Detection::is_predicted);
  if (all_predicted && (any(AnalysisKind::predicted) || !found.objects.empty())) return Analysis::predicted;
  // A classifier's word on the whole frame does not say that nothing is in it.
  return found.objects.empty() && !found.attributes.empty() ? Analysis::none : Analysis::inferred;
}

}  // namespace

void attach_detections(GstBuffer* buffer, std::shared_ptr<const FrameAnalysis> analysis, Size frame) {
  if (analysis->kind == AnalysisKind::inferred) {
    StandardWriter writer(buffer, frame, analysis->objects.size());
    for (const Detection& object : analysis->objects) writer.add_region(writer.add_entry(object), object);
  }
  attach_analysis(buffer, std::move(analysis), frame);
}

void attach_tracks(GstBuffer* buffer, const FrameObjects& given, std::span<const Detection> tracked, Size frame) {
  const std::size_t listed = std::min(given.entries.size(), tracked.size());
  StandardWriter writer(buffer, frame, 2 * tracked.size() - listed);
  FrameAnalysis analysis{given.analysis == Analysis::none ? AnalysisKind::predicted : AnalysisKind::tracked};
  for (std::size_t i = 0; i < tracked.size(); ++i) {
    const Detection& object = tracked[i];
    const unsigned entry_id = i < listed ? given.entries[i] : writer.add_entry(analysis.objects.emplace_back(object));
    if (i >= listed && object.is_predicted()) writer.add_region(entry_id, object);
    writer.add_tracking(entry_id, tracked[i]);
  }
  attach_analysis(buffer, std::make_shared<const FrameAnalysis>(std::move(analysis)), frame);
}

std::optional<std::vector<Detection>> read_detections(GstBuffer* buffer, Size frame) {
  FrameObjects found = read_objects(buffer, frame);
  if (found.analysis == Analysis::none) return std::nullopt;
  return std::move(found.objects);
}

FrameObjects read_objects(GstBuffer* buffer, Size frame) {
  const std::vector<CarriedAnalysis> analyses = read_analyses(buffer, frame);
  Originals originals(analyses);
  StandardEntries entries = read_standard_entries(buffer);
  const bool needs_regions = regions_say_more(buffer, entries);
  FrameObjects found{
      .objects = std::move(entries.objects), .entries = std::move(entries.ids), .attributes = entries.attributes};
  if (needs_regions && entries.present) {
    add_regions(found.objects, read_standard_regions(buffer), originals);
  } else if (needs_regions) {
    found.objects = read_standard_regions(buffer);
  }
  for (Detection& object : found.objects) originals.refine(object);
  found.unlisted = originals.unlisted();
  found.analysis = how_analysed(found, entries.present, analyses);
  found.tracked = std::ranges::any_of(analyses, [](const CarriedAnalysis& each) {
    return each.analysis->kind == AnalysisKind::tracked || each.analysis->kind == AnalysisKind::predicted;
  });
  clip(found, frame);
  return found;
}

std::shared_ptr<const FrameAnalysis> import_analysis(GstBuffer* buffer, Size frame) {
  const auto is_a_detectors = [](const CarriedAnalysis* carried) {
    return carried->analysis->kind != AnalysisKind::unexamined && carried->analysis->kind != AnalysisKind::tracked;
  };
  if (std::ranges::any_of(analyses_on(buffer), is_a_detectors)) return nullptr;
  FrameObjects found = read_objects(buffer, frame);
  if (found.analysis != Analysis::inferred) return nullptr;
  return std::make_shared<const FrameAnalysis>(
      FrameAnalysis{AnalysisKind::imported, std::move(found.objects), PicturePlacement::whole(frame).area});
}

}  // namespace gsttorch
