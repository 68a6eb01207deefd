#include "gst/overlay/redactor.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <optional>
#include <utility>

#include "engine/core/text.hpp"
#include "engine/render/redaction/merging.hpp"
#include "engine/render/redaction/outlines.hpp"
#include "engine/render/redaction/unseen.hpp"
#include "gst/base/log.hpp"
#include "gst/base/mapped_frame.hpp"
#include "gst/base/messages.hpp"
#include "gst/meta/filter_watch.hpp"
#include "gst/meta/metadata.hpp"

namespace gsttorch {
namespace {

Rect pixels_touched_by(const Box& box) {
  const int left = static_cast<int>(std::floor(box.left));
  const int top = static_cast<int>(std::floor(box.top));
  return {left, top, static_cast<int>(std::ceil(box.right)) - left, static_cast<int>(std::ceil(box.bottom)) - top};
}

}  // namespace

Redactor::Redactor(GstElement* owner, GstPad* sink_pad) : owner_(owner), sink_pad_(sink_pad), guard_(owner, sink_pad) {
  watch_compositors(sink_pad_);
}

void Redactor::note_file(const std::string& path) {
  if (path == file_) return;
  file_ = path;
  hold_ = {};
}

void Redactor::watch_upstream() {
  constexpr int kFramesUnderWay = 8;
  if (!watch_compositors(sink_pad_)) return;
  ElementLog(owner_).info("A compositor has appeared upstream, so the next ", kFramesUnderWay,
                          " frames are hidden whole");
  unwatched_frames_ = kFramesUnderWay;
}

BufferPtr Redactor::hide(BufferPtr buffer, const VideoFormat& format, const OverlaySettings& settings) {
  hold_.advance(interval_.since_last(buffer.get(), format.info));
  if (is_gap(buffer.get())) return buffer;
  const Drawing drawing = redaction_drawing(areas_to_hide(buffer.get(), format, settings), settings.style(),
                                            format.size_of(buffer.get()), format.pixels);
  ElementLog(owner_).trace("Hiding ", drawing.patches.size(), " areas");
  if (drawing.is_empty() || (cuda_ && cuda_->paint(buffer, format, drawing))) return buffer;
  buffer = writable(std::move(buffer));
  // Mapping shared or read-only memory for writing copies it.
  paint_on_cpu(MappedFrame<Space::host>(buffer.get(), format, Access::modify).frame(), drawing);
  return buffer;
}

HiddenAreas Redactor::areas_to_hide(GstBuffer* buffer, const VideoFormat& format, const OverlaySettings& settings) {
  const Size size = format.size_of(buffer);
  const Rect all = whole(size).area;
  guard_.choose(settings.classes);
  if (!guard_.is_valid()) return {{all}};
  if (unwatched_frames_ > 0) {
    --unwatched_frames_;
    return {{all}};
  }
  const FrameAnalysis analysis = read_analysis(buffer, size);
  const Unseen unseen = unseen_areas(analysis, guard_.classes());
  if (!unseen.pictures.empty()) explain_unseen(analysis);
  if (unseen.pictures == std::vector{all}) return {{all}};

  HiddenAreas areas = object_areas(analysis, settings);
  // Not every consumer heeds a crop meta.
  for (const std::vector<Rect>& more : {unseen.pictures, unseen.margins, outside(format.view_of(buffer).area, size)}) {
    areas.rects.insert(areas.rects.end(), more.begin(), more.end());
  }
  return areas;
}

HiddenAreas Redactor::object_areas(const FrameAnalysis& analysis, const OverlaySettings& settings) {
  guard_.note_objects(analysis.objects);
  const RedactionRules rules = settings.rules();
  HiddenAreas areas;
  std::vector<Detection> boxed;
  std::vector<OutlinedObject> outlined;
  for (const Detection& object : analysis.objects) {
    if (!guard_.hides(object)) continue;
    const std::optional<Outline> outline =
        settings.follows_outlines() ? outline_of(object, analysis.frame, rules, areas.depths) : std::nullopt;
    if (outline) {
      areas.outlines.push_back(outline->contour);
      outlined.push_back({object.box, outline->reach});
      continue;
    }
    if (settings.follows_outlines()) note_missing_outline(object);
    boxed.push_back(object);
  }
  std::ranges::copy_if(analysis.unreported, std::back_inserter(boxed),
                       [&](const Detection& object) { return guard_.hides(object); });
  areas.rects = hold_.update(boxed, analysis.frame, rules, outlined);
  for (const CoverageEntry& entry : analysis.coverage) {
    std::ranges::copy(bridged_areas(entry, rules.padding), std::back_inserter(areas.rects));
  }
  return areas;
}

void Redactor::note_missing_outline(const Detection& object) {
  if (object.mask || object.rotated || object.is_predicted() || std::exchange(warned_of_outlines_, true)) return;
  post_warning(owner_, concat("An object named \"", object.label,
                              "\" has no outline, so its box is hidden. mask-shape=outline needs a model that gives "
                              "masks or rotated boxes."));
}

std::vector<Rect> Redactor::bridged_areas(const CoverageEntry& entry, float padding) {
  std::vector<Box> boxes;
  for (const auto& [object, area] : entry.possible_areas) {
    if (!guard_.hides(object)) continue;
    const Box shown =
        overlap_of(area.grown(padding * object.box.width(), padding * object.box.height()), entry.visible);
    if (shown.area() > 0) boxes.push_back(shown);
  }
  std::vector<Rect> areas;
  std::ranges::transform(merge_similar(boxes), std::back_inserter(areas), pixels_touched_by);
  return areas;
}

// Warns once of each cause.
void Redactor::explain_unseen(const FrameAnalysis& analysis) {
  std::string_view cause =
      "Frames in which no model looked for a class to hide are hidden whole. Put torchdetect before this element, "
      "with no filter between them that drops metadata.";
  if (const std::optional<std::string_view> partly = why_partly_unseen(analysis)) {
    cause = *partly;
  } else if (analysis.is_truncated()) {
    cause =
        "Frames with more objects than the model can list are hidden whole. Raise torchdetect's threshold, or export "
        "the model with room for more boxes.";
  } else if (!std::ranges::all_of(analysis.coverage, &CoverageEntry::located)) {
    cause =
        "Frames are hidden whole where a filter has moved the picture without saying how. Put that filter before "
        "torchdetect, or after this element.";
  } else if (analysis.has(CoverageEntry::Kind::skipped)) {
    cause =
        "Frames that torchdetect skipped are hidden whole, unless torchtrack comes between it and this element and an "
        "inferred frame follows within mask-wait. That is never so for a stream's last frames.";
  }
  ElementLog(owner_).debug("Hiding an area that no model saw. ", cause);
  if (explained_.insert(cause).second) post_warning(owner_, std::string(cause));
}

}  // namespace gsttorch
