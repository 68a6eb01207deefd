#include "gst/overlay/redactor.hpp"

#include <cmath>
#include <utility>

#include "engine/render/redaction/bridge.hpp"
#include "engine/render/redaction/unseen.hpp"
#include "gst/base/mapped_frame.hpp"
#include "gst/base/messages.hpp"
#include "gst/meta/analysis_meta.hpp"
#include "gst/meta/filter_watch.hpp"
#include "gst/meta/metadata.hpp"

namespace gsttorch {
namespace {

Rect pixels_touched_by(const Box& box) {
  const int left = static_cast<int>(std::floor(box.left));
  const int top = static_cast<int>(std::floor(box.top));
  return {left, top, static_cast<int>(std::ceil(box.right)) - left, static_cast<int>(std::ceil(box.bottom)) - top};
}

std::vector<PlacedAnalysis> every_analysis(GstBuffer* buffer, Size size) {
  const std::vector<CarriedAnalysis> carried = read_analyses(buffer, size);
  std::vector<PlacedAnalysis> analyses(carried.begin(), carried.end());
  if (auto imported = import_analysis(buffer, size)) {
    analyses.push_back({std::move(imported), PicturePlacement::whole(size), analyses.empty()});
  }
  return analyses;
}

}  // namespace

Redactor::Redactor(GstElement* owner, GstPad* sink_pad) : owner_(owner), sink_pad_(sink_pad), guard_(owner, sink_pad) {
  watch_compositors(sink_pad_);
}

void Redactor::note_file(const std::string& path) {
  if (path == file_) return;
  file_ = path;
  memory_ = {};
}

void Redactor::look_upstream() {
  constexpr int kFramesUnderWay = 8;
  if (watch_compositors(sink_pad_)) unwatched_frames_ = kFramesUnderWay;
}

BufferPtr Redactor::hide(BufferPtr buffer, const VideoFormat& format, const OverlaySettings& settings) {
  memory_.advance(since_last(buffer.get(), format.info));
  if (is_gap(buffer.get())) return buffer;
  Drawing drawing;
  drawing.patches = draw_masks(areas_to_hide(buffer.get(), format, settings), settings.style(),
                               format.size_of(buffer.get()), format.pixels);
  if (drawing.patches.empty() || (cuda_ && cuda_->paint(buffer, format, drawing))) return buffer;
  buffer = writable(std::move(buffer));
  // Mapping shared or read-only memory for writing copies it.
  paint_masks_on_cpu(MappedFrame<Space::host>(buffer.get(), format, Access::modify).frame(), drawing.patches);
  return buffer;
}

std::vector<Rect> Redactor::areas_to_hide(GstBuffer* buffer, const VideoFormat& format,
                                          const OverlaySettings& settings) {
  const Size size = format.size_of(buffer);
  const Rect all = whole(size).area;
  guard_.choose(settings.classes);
  if (!guard_.is_sound()) return {all};
  if (unwatched_frames_ > 0) {
    --unwatched_frames_;
    return {all};
  }
  const std::vector<PlacedAnalysis> analyses = every_analysis(buffer, size);
  const Unseen unseen = unseen_areas(analyses, guard_.classes(), size);
  if (!unseen.pictures.empty()) explain_unseen(analyses);
  if (unseen.pictures == std::vector{all}) return {all};

  std::vector<Rect> areas = object_areas(buffer, analyses, size, settings.rules());
  // Not every consumer heeds a crop meta.
  for (const std::vector<Rect>& more : {unseen.pictures, unseen.margins, outside(format.view_of(buffer).area, size)}) {
    areas.insert(areas.end(), more.begin(), more.end());
  }
  return areas;
}

std::vector<Rect> Redactor::object_areas(GstBuffer* buffer, std::span<const PlacedAnalysis> analyses, Size size,
                                         const MaskRules& rules) {
  FrameObjects found = read_objects(buffer, size);
  guard_.note_objects(found.objects);
  std::vector<Detection> objects = std::move(found.objects);
  objects.insert(objects.end(), found.unlisted.begin(), found.unlisted.end());
  for (const PlacedAnalysis& placed : analyses) {
    for (const Detection& object : placed.analysis->surplus) {
      if (std::optional<Detection> shown = placed.placement.map(object)) objects.push_back(std::move(*shown));
    }
  }
  std::erase_if(objects, [&](const Detection& object) { return !guard_.hides(object); });
  std::vector<Rect> areas = memory_.update(objects, size, rules);
  for (const PlacedAnalysis& placed : analyses) {
    std::ranges::copy(bridged_areas(placed, rules.padding), std::back_inserter(areas));
  }
  return areas;
}

std::vector<Rect> Redactor::bridged_areas(const PlacedAnalysis& placed, float padding) {
  std::vector<Box> boxes;
  for (const auto& [object, area] : placed.analysis->whereabouts) {
    if (!guard_.hides(object)) continue;
    const Box padded = area.grown(padding * object.box.width(), padding * object.box.height());
    const Box shown = overlap_of(placed.placement.map(padded), placed.placement.area);
    if (shown.area() > 0) boxes.push_back(shown);
  }
  std::vector<Rect> areas;
  std::ranges::transform(merge_similar(boxes), std::back_inserter(areas), pixels_touched_by);
  return areas;
}

// Each cause once.
void Redactor::explain_unseen(std::span<const PlacedAnalysis> analyses) {
  using enum FrameAnalysis::Kind;
  const auto any = [&](const auto& holds) { return std::ranges::any_of(analyses, holds); };
  std::string_view cause =
      "Frames in which no model looked for a class to hide are hidden whole. Put torchdetect before this element, "
      "with no filter between them that drops metadata.";
  if (any([](const PlacedAnalysis& placed) { return placed.analysis->truncated; })) {
    cause =
        "Frames with more objects than the model can list are hidden whole. Raise torchdetect's threshold, or export "
        "the model with room for more boxes.";
  } else if (any([](const PlacedAnalysis& placed) { return !placed.placement.known; })) {
    cause =
        "Frames are hidden whole where a filter has moved the picture without saying how. Put that filter before "
        "torchdetect, or after this element.";
  } else if (any([](const PlacedAnalysis& placed) { return placed.analysis->kind == skipped; })) {
    cause =
        "Frames that torchdetect skipped are hidden whole, unless torchtrack comes between it and this element and an "
        "inferred frame follows within mask-wait. That is never so for a stream's last frames.";
  }
  if (explained_.insert(cause).second) post_warning(owner_, std::string(cause));
}

// Also backwards. Where timestamps are missing or stand still, the frame rate tells.
Seconds Redactor::since_last(GstBuffer* buffer, const GstVideoInfo& info) {
  constexpr float kRateIfUnknown = 30;
  const GstClockTime now = GST_BUFFER_PTS(buffer);
  const GstClockTime before = std::exchange(last_pts_, now);
  if (GST_CLOCK_TIME_IS_VALID(now) && GST_CLOCK_TIME_IS_VALID(before) && now != before) {
    return std::chrono::duration<GstClockTime, std::nano>(std::max(now, before) - std::min(now, before));
  }
  return Seconds(info.fps_n > 0 ? static_cast<float>(info.fps_d) / static_cast<float>(info.fps_n) : 1 / kRateIfUnknown);
}

}  // namespace gsttorch
