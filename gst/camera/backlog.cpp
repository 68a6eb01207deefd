#include "gst/camera/backlog.hpp"

#include "gst/base/owned.hpp"

namespace gsttorch::camera {
namespace {

constexpr guint kMostFrames = 60;

struct Gate {
  GstElement* queue;
  Tally& tally;
  bool awaits_key_frame = true;
  bool has_begun = false;
};

GstPadProbeReturn admit(GstPad* /*pad*/, GstPadProbeInfo* info, gpointer data) noexcept {
  Gate& gate = *static_cast<Gate*>(data);
  if (frames_in(gate.queue) >= kMostFrames) {
    gate.awaits_key_frame = true;
  } else if (!GST_BUFFER_FLAG_IS_SET(GST_PAD_PROBE_INFO_BUFFER(info), GST_BUFFER_FLAG_DELTA_UNIT)) {
    gate.awaits_key_frame = false;
    gate.has_begun = true;
  }
  if (gate.awaits_key_frame) gate.tally.count(gate.has_begun ? Tally::Fate::overloaded : Tally::Fate::undecoded);
  return gate.awaits_key_frame ? GST_PAD_PROBE_DROP : GST_PAD_PROBE_OK;
}

}  // namespace

guint frames_in(GstElement* queue) {
  guint frames = 0;
  g_object_get(queue, "current-level-buffers", &frames, nullptr);
  return frames;
}

bool has_built_up(GstElement* queue) {
  return frames_in(queue) > kMostFrames / 6;
}

void make_backlog(GstElement* queue, Tally& tally) {
  g_object_set(queue, "max-size-buffers", 0U, "max-size-bytes", 0U, "max-size-time", guint64{0}, nullptr);
  const ObjectPtr<GstPad> pad(gst_element_get_static_pad(queue, "sink"));
  gst_pad_add_probe(pad.get(), GST_PAD_PROBE_TYPE_BUFFER, admit, new Gate{queue, tally},
                    [](gpointer gate) { delete static_cast<Gate*>(gate); });
}

}  // namespace gsttorch::camera
