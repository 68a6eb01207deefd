#include "gst/overlay/redactor.hpp"

#include <cmath>
#include <utility>

#include "engine/render/redaction/merging.hpp"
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
  hold_.advance(since_last(buffer.get(), format.info));
  if (is_gap(buffer.get())) return buffer;
  Drawing drawing;
  drawing.patches = redaction_patches(areas_to_hide(buffer.get(), format, settings), settings.style(),
                                      format.size_of(buffer.get()), format.pixels);
  ElementLog(owner_).trace("Hiding ", drawing.patches.size(), " areas");
  if (drawing.patches.empty() || (cuda_ && cuda_->paint(buffer, format, drawing))) return buffer;
  buffer = writable(std::move(buffer));
  // Mapping shared or read-only memory for writing copies it.
  redact_on_cpu(MappedFrame<Space::host>(buffer.get(), format, Access::modify).frame(), drawing.patches);
  return buffer;
}

std::vector<Rect> Redactor::areas_to_hide(GstBuffer* buffer, const VideoFormat& format,
                                          const OverlaySettings& settings) {
  const Size size = format.size_of(buffer);
  const Rect all = whole(size).area;
  guard_.choose(settings.classes);
  if (!guard_.is_valid()) return {all};
  if (unwatched_frames_ > 0) {
    --unwatched_frames_;
    return {all};
  }
  const FrameAnalysis analysis = read_analysis(buffer, size);
  const Unseen unseen = unseen_areas(analysis, guard_.classes());
  if (!unseen.pictures.empty()) explain_unseen(analysis);
  if (unseen.pictures == std::vector{all}) return {all};

  std::vector<Rect> areas = object_areas(analysis, settings.rules());
  // Not every consumer heeds a crop meta.
  for (const std::vector<Rect>& more : {unseen.pictures, unseen.margins, outside(format.view_of(buffer).area, size)}) {
    areas.insert(areas.end(), more.begin(), more.end());
  }
  return areas;
}

std::vector<Rect> Redactor::object_areas(const FrameAnalysis& analysis, const RedactionRules& rules) {
  guard_.note_objects(analysis.objects);
  std::vector<Detection> objects = analysis.objects;
  objects.insert(objects.end(), analysis.unreported.begin(), analysis.unreported.end());
  std::erase_if(objects, [&](const Detection& object) { return !guard_.hides(object); });
  std::vector<Rect> areas = hold_.update(objects, analysis.frame, rules);
  for (const CoverageEntry& entry : analysis.coverage) {
    std::ranges::copy(bridged_areas(entry, rules.padding), std::back_inserter(areas));
  }
  return areas;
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

// The time counts in reverse playback too. If timestamps are missing or do not advance, it comes from the frame rate.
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
