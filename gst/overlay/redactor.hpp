#pragma once

#include <set>
#include <string_view>

#include "engine/core/frame_analysis.hpp"
#include "gst/base/cuda_interop.hpp"
#include "gst/base/frame_interval.hpp"
#include "gst/overlay/class_guard.hpp"
#include "gst/overlay/settings.hpp"

namespace gsttorch {

// Hides a buffer's objects, and every place where it cannot tell whether there are any. If it throws, no frame leaves.
class Redactor {
 public:
  Redactor(GstElement* owner, GstPad* sink_pad);

  void note_seek() { hold_.note_seek(); }
  // Redacted areas are not held from one file into the next.
  void note_file(const std::string& path);
  // Call it whenever the elements upstream may have changed.
  void watch_upstream();

  // Whoever else holds the buffer or its memory keeps the clear picture.
  BufferPtr hide(BufferPtr buffer, const VideoFormat& format, const OverlaySettings& settings);

 private:
  HiddenAreas areas_to_hide(GstBuffer* buffer, const VideoFormat& format, const OverlaySettings& settings);
  HiddenAreas object_areas(const FrameAnalysis& analysis, const OverlaySettings& settings);
  void note_missing_outline(const Detection& object);
  std::vector<Rect> bridged_areas(const CoverageEntry& entry, float padding);
  void explain_unseen(const FrameAnalysis& analysis);

  GstElement* owner_;
  GstPad* sink_pad_;
  ClassGuard guard_;
  RedactionHold hold_;
  std::string file_;
  FrameInterval interval_;
  int unwatched_frames_ = 0;  // Still to come from a compositor that was found late.
  std::set<std::string_view> explained_;
  bool warned_of_outlines_ = false;
  std::unique_ptr<CudaBufferPainter> cuda_ = make_cuda_buffer_painter();
};

}  // namespace gsttorch
