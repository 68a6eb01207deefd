#include "gst/base/qos_blocker.hpp"

#include <algorithm>

#include "gst/base/upstream.hpp"

namespace gsttorch {
namespace {

// A tee with one branch counts, since it may be given another at any time.
bool may_fork(GstPad* source_pad) {
  const ObjectPtr<GstPadTemplate> kind(gst_pad_get_pad_template(source_pad));
  if (kind && GST_PAD_TEMPLATE_PRESENCE(kind.get()) != GST_PAD_ALWAYS) return true;
  const ObjectPtr<GstElement> element(gst_pad_get_parent_element(source_pad));
  if (!element) return false;
  GST_OBJECT_LOCK(element.get());
  const bool several = element->numsrcpads > 1;
  GST_OBJECT_UNLOCK(element.get());
  return several;
}

GstPadProbeReturn drop_qos(GstPad* /*pad*/, GstPadProbeInfo* info, gpointer /*data*/) {
  return GST_EVENT_TYPE(GST_PAD_PROBE_INFO_EVENT(info)) == GST_EVENT_QOS ? GST_PAD_PROBE_DROP : GST_PAD_PROBE_OK;
}

ObjectPtr<GstPad> another_reference(GstPad* pad) {
  return ObjectPtr<GstPad>(GST_PAD(gst_object_ref(pad)));
}

}  // namespace

void QosBlocker::block_upstream(GstPad* sink_pad) {
  std::vector<Probe> probes;
  std::vector<ObjectPtr<GstPad>> reached;
  reached.push_back(another_reference(sink_pad));
  for (std::size_t i = 0; i < reached.size(); ++i) {
    const ObjectPtr<GstPad> peer(gst_pad_get_peer(reached[i].get()));
    if (!peer) continue;
    for (ObjectPtr<GstPad>& input : inputs_of(peer.get())) {
      if (std::ranges::find(reached, input) != reached.end()) continue;
      if (may_fork(peer.get())) {
        probes.push_back(
            {another_reference(input.get()),
             gst_pad_add_probe(input.get(), GST_PAD_PROBE_TYPE_EVENT_UPSTREAM, drop_qos, nullptr, nullptr)});
      }
      reached.push_back(std::move(input));
    }
  }
  replace(std::move(probes));
}

void QosBlocker::unblock() {
  replace({});
}

void QosBlocker::replace(std::vector<Probe> probes) {
  {
    const std::scoped_lock lock(mutex_);
    probes_.swap(probes);
  }
  for (const Probe& old : probes) gst_pad_remove_probe(old.pad.get(), old.id);
}

}  // namespace gsttorch
