// Tells the frames in which a model looked for objects from those that it skipped.
#pragma once

#include "gst/base/video_format.hpp"
#include "gst/detect/class_query.hpp"
#include "gst/meta/metadata.hpp"

namespace gsttorch {

// Some vendors' detectors leave nothing on a frame in which they found nothing. After those, a frame with no metadata
// is taken for an empty one, or the last objects would never leave. For the streaming thread.
class Looks {
 public:
  bool was_looked_at(GstPad* sink_pad, GstBuffer* buffer, const FrameObjects& found) {
    if (!marks_empty_frames_) marks_empty_frames_ = !query_classes(sink_pad).empty();
    if (found.analysis != Analysis::inferred) return !*marks_empty_frames_ && !is_gap(buffer);
    if (found.objects.empty()) marks_empty_frames_ = true;
    return true;
  }

 private:
  std::optional<bool> marks_empty_frames_;
};

}  // namespace gsttorch
