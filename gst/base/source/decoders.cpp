#include "gst/base/source/decoders.hpp"

#include <algorithm>
#include <atomic>
#include <utility>

#include "engine/core/error.hpp"
#include "engine/core/text.hpp"
#include "gst/base/owned.hpp"
#include "gst/base/source/missing_decoder.hpp"

namespace gsttorch {
namespace {

using Factories = std::vector<ObjectPtr<GstElementFactory>>;

Factories decoders_of(GstCaps* caps) {
  // The alpha decoders outrank the plain ones, and fail on video without alpha.
  const CapsPtr opaque(gst_caps_copy(caps));
  gst_caps_set_simple(opaque.get(), "codec-alpha", G_TYPE_BOOLEAN, FALSE, nullptr);
  Factories fitting = ranked_factories(GST_ELEMENT_FACTORY_TYPE_DECODER);
  std::erase_if(fitting, [&](const ObjectPtr<GstElementFactory>& factory) {
    return gst_element_factory_can_sink_any_caps(factory.get(), opaque.get()) == FALSE;
  });
  return fitting;
}

// A software decoder is no substitute if downstream takes only CUDA memory, since its refusal would end the stream.
void put_substitutes_first(Factories& factories, GstPad* output, const FailedDecoders& failed) {
  const CapsPtr taken(gst_pad_query_caps(output, nullptr));
  std::ranges::stable_partition(factories, [&](const ObjectPtr<GstElementFactory>& factory) {
    return std::ranges::count(failed, GST_OBJECT_NAME(factory.get())) == 0 &&
           gst_element_factory_can_src_any_caps(factory.get(), taken.get()) != FALSE;
  });
}

struct DecoderGuard {
  std::function<void()> on_failure;
  std::atomic<bool> has_failed{false};
  std::atomic<bool> has_ended{false};
};

// gst-libav may crash if it is fed or drained after a failed negotiation, so it gets nothing after a failure or after
// EOS. The probe calls the chain function itself, because only then does it see the flow return.
GstPadProbeReturn feed_guarded_decoder(GstPad* pad, GstPadProbeInfo* info, gpointer data) {
  DecoderGuard& guard = *static_cast<DecoderGuard*>(data);
  if ((info->type & GST_PAD_PROBE_TYPE_EVENT_FLUSH) != 0) {
    guard.has_ended = false;
    return GST_PAD_PROBE_OK;
  }
  if (guard.has_failed || guard.has_ended) return GST_PAD_PROBE_DROP;
  if ((info->type & GST_PAD_PROBE_TYPE_BUFFER) == 0) {
    guard.has_ended = GST_EVENT_TYPE(GST_PAD_PROBE_INFO_EVENT(info)) == GST_EVENT_EOS;
    return GST_PAD_PROBE_OK;
  }
  const GstFlowReturn flow = GST_PAD_CHAINFUNC(pad)(pad, GST_OBJECT_PARENT(pad), GST_PAD_PROBE_INFO_BUFFER(info));
  GST_PAD_PROBE_INFO_FLOW_RETURN(info) = flow;
  // A decoder that is being flushed cannot negotiate either, but that is temporary.
  if (flow == GST_FLOW_NOT_NEGOTIATED && !GST_PAD_IS_FLUSHING(pad)) {
    guard.has_failed = true;
    guard.on_failure();
  }
  return GST_PAD_PROBE_HANDLED;
}

}  // namespace

std::vector<ObjectPtr<GstElementFactory>> ranked_factories(GstElementFactoryListType kind) {
  const std::unique_ptr<GList, decltype(&gst_plugin_feature_list_free)> all(
      g_list_sort(gst_element_factory_list_get_elements(kind, GST_RANK_MARGINAL), gst_plugin_feature_rank_compare_func),
      gst_plugin_feature_list_free);
  Factories factories;
  for (const GList* entry = all.get(); entry != nullptr; entry = entry->next) {
    factories.emplace_back(GST_ELEMENT_FACTORY(gst_object_ref(entry->data)));
  }
  return factories;
}

GstElement* add_decoder(GstBin* bin, GstCaps* caps, GstPad* output, const FailedDecoders& failed) {
  Factories factories = decoders_of(caps);
  if (!failed.empty()) put_substitutes_first(factories, output, failed);
  for (const ObjectPtr<GstElementFactory>& factory : factories) {
    GstElement* made = gst_element_factory_create(factory.get(), nullptr);
    if (made == nullptr) continue;
    const ObjectPtr<GstElement> decoder(GST_ELEMENT(gst_object_ref_sink(made)));
    gst_bin_add(bin, made);
    // The decoder is linked first, since NVDEC asks downstream for a CUDA context as it opens.
    const ObjectPtr<GstPad> pad(gst_element_get_static_pad(made, "src"));
    if (pad && gst_pad_link_full(pad.get(), output, GST_PAD_LINK_CHECK_NOTHING) == GST_PAD_LINK_OK &&
        gst_element_set_state(made, GST_STATE_READY) == GST_STATE_CHANGE_SUCCESS) {
      return made;
    }
    gst_element_set_state(made, GST_STATE_NULL);
    gst_bin_remove(bin, made);
  }
  throw Error(Error::Kind::bad_setting, missing_decoder(caps));
}

void guard_decoder(GstElement* decoder, std::function<void()> on_failure) {
  // With direct rendering, gst-libav crashes at once on such a format. Without it, it only fails.
  if (g_object_class_find_property(G_OBJECT_GET_CLASS(decoder), "direct-rendering") != nullptr) {
    g_object_set(decoder, "direct-rendering", FALSE, nullptr);
  }
  auto guard = std::make_unique<DecoderGuard>();
  guard->on_failure = std::move(on_failure);
  const auto kinds = static_cast<GstPadProbeType>(GST_PAD_PROBE_TYPE_BUFFER | GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM |
                                                  GST_PAD_PROBE_TYPE_EVENT_FLUSH);
  const ObjectPtr<GstPad> input(gst_element_get_static_pad(decoder, "sink"));
  gst_pad_add_probe(input.get(), kinds, feed_guarded_decoder, guard.release(),
                    [](gpointer data) { delete static_cast<DecoderGuard*>(data); });
}

std::string factory_name(GstElement* decoder) {
  return GST_OBJECT_NAME(gst_element_get_factory(decoder));
}

bool is_hardware(GstElement* decoder) {
  return mentions(gst_element_get_metadata(decoder, GST_ELEMENT_METADATA_KLASS), GST_ELEMENT_FACTORY_KLASS_HARDWARE);
}

}  // namespace gsttorch
