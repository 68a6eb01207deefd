#include "gst/meta/metadata.hpp"

#include <algorithm>
#include <utility>

#include "gst/meta/analysis_meta.hpp"

namespace gsttorch {
namespace {

// A copy of what the buffer carries, in pixels of `frame`.
LinkedAnalysis load_analysis(GstBuffer* buffer, Size frame) {
  const AnalysisMeta* meta = find_analysis_meta(buffer);
  if (meta == nullptr) return LinkedAnalysis(FrameAnalysis::blank(frame));
  LinkedAnalysis linked = *meta->value;
  linked.adopt_size(frame);
  if (linked.analysis.frame != frame) {
    // A filter has changed the size, and copied the meta as if it had not.
    FrameTransform unknown = FrameTransform::identity(frame);
    unknown.known = false;
    linked.analysis.apply(unknown);
  }
  return linked;
}

}  // namespace

FrameAnalysis read_analysis(GstBuffer* buffer, Size frame) {
  LinkedAnalysis linked = load_analysis(buffer, frame);
  linked.import_all(buffer);
  return std::move(linked.analysis);
}

void update_analysis(GstBuffer* buffer, Size frame, const std::function<void(FrameAnalysis&)>& change) {
  LinkedAnalysis linked = load_analysis(buffer, frame);
  linked.import_all(buffer);
  change(linked.analysis);
  linked.export_to(buffer);
  store_analysis(buffer, std::move(linked));
}

void attach_detections(GstBuffer* buffer, FrameAnalysis found, Size frame) {
  LinkedAnalysis linked = load_analysis(buffer, frame);
  linked.import_entries(buffer);
  // A parent may be another vendor's region, and must get the id that read_analysis() gave it.
  if (std::ranges::any_of(found.objects, [](const Detection& object) { return object.parent.has_value(); })) {
    linked.import_regions(buffer);
  }
  // Another vendor's model counts as having looked for every class, so it must not stand in for ours on a skipped
  // frame.
  std::erase_if(linked.analysis.coverage, [](const CoverageEntry& entry) {
    return entry.kind == CoverageEntry::Kind::imported && entry.located;
  });
  for (CoverageEntry& entry : found.coverage) entry.visible = whole_box(frame);
  linked.analysis.append(std::move(found));
  linked.export_to(buffer);
  store_analysis(buffer, std::move(linked));
}

}  // namespace gsttorch
