#include "gst/camera/backlog.hpp"

#include "gst/base/log.hpp"
#include "gst/base/owned.hpp"

namespace gsttorch::camera {
namespace {

constexpr guint kMaxFrames = 60;

struct KeyFrameFilter {
  GstElement* source;
  GstElement* queue;
  FrameCounters& counters;
  const std::atomic<bool>& is_decoding;
  bool awaits_key_frame = true;
  FrameCounters::Kind cause = FrameCounters::Kind::undecoded;  // Of the current run of drops.
};

GstPadProbeReturn filter_frame(GstPad* /*pad*/, GstPadProbeInfo* info, gpointer data) noexcept {
  KeyFrameFilter& filter = *static_cast<KeyFrameFilter*>(data);
  if (frames_in(filter.queue) >= kMaxFrames) {
    if (!filter.awaits_key_frame) {
      GST_CAT_DEBUG_OBJECT(log_category(filter.source), filter.source,
                           "The backlog is full. Dropping up to the next key frame");
      // A decoder that still waits for its init slot is not too slow.
      filter.cause = filter.is_decoding ? FrameCounters::Kind::overloaded : FrameCounters::Kind::interrupted;
    }
    filter.awaits_key_frame = true;
  } else if (!GST_BUFFER_FLAG_IS_SET(GST_PAD_PROBE_INFO_BUFFER(info), GST_BUFFER_FLAG_DELTA_UNIT)) {
    filter.awaits_key_frame = false;
  }
  if (filter.awaits_key_frame) filter.counters.count(filter.cause);
  return filter.awaits_key_frame ? GST_PAD_PROBE_DROP : GST_PAD_PROBE_OK;
}

}  // namespace

guint frames_in(GstElement* queue) {
  guint frames = 0;
  g_object_get(queue, "current-level-buffers", &frames, nullptr);
  return frames;
}

bool is_backed_up(GstElement* queue) {
  return frames_in(queue) > kMaxFrames / 6;
}

void make_backlog(GstElement* source, GstElement* queue, FrameCounters& counters,
                  const std::atomic<bool>& is_decoding) {
  g_object_set(queue, "max-size-buffers", 0U, "max-size-bytes", 0U, "max-size-time", guint64{0}, nullptr);
  const ObjectPtr<GstPad> pad(gst_element_get_static_pad(queue, "sink"));
  gst_pad_add_probe(pad.get(), GST_PAD_PROBE_TYPE_BUFFER, filter_frame,
                    new KeyFrameFilter{source, queue, counters, is_decoding},
                    [](gpointer filter) { delete static_cast<KeyFrameFilter*>(filter); });
}

}  // namespace gsttorch::camera
