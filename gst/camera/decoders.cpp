#include "gst/camera/decoders.hpp"

#include <algorithm>

#include "engine/error.hpp"
#include "engine/text.hpp"
#include "gst/common/missing_decoder.hpp"
#include "gst/common/owned.hpp"

namespace gsttorch::camera {
namespace {

using Factories = std::vector<ObjectPtr<GstElementFactory>>;

Factories decoders_of(GstCaps* caps) {
  const std::unique_ptr<GList, decltype(&gst_plugin_feature_list_free)> all(
      g_list_sort(gst_element_factory_list_get_elements(GST_ELEMENT_FACTORY_TYPE_DECODER, GST_RANK_MARGINAL),
                  gst_plugin_feature_rank_compare_func),
      gst_plugin_feature_list_free);
  // The decoders of transparency outrank the plain ones, and fail on video that has none.
  const CapsPtr opaque(gst_caps_copy(caps));
  gst_caps_set_simple(opaque.get(), "codec-alpha", G_TYPE_BOOLEAN, FALSE, nullptr);
  Factories fitting;
  for (const GList* entry = all.get(); entry != nullptr; entry = entry->next) {
    if (gst_element_factory_can_sink_any_caps(GST_ELEMENT_FACTORY(entry->data), opaque.get()) != FALSE) {
      fitting.emplace_back(GST_ELEMENT_FACTORY(gst_object_ref(entry->data)));
    }
  }
  return fitting;
}

// Software is no substitute where downstream takes only CUDA memory: its refusal would end the stream for good.
void put_substitutes_first(Factories& factories, GstPad* output, const FailedDecoders& failed) {
  const CapsPtr taken(gst_pad_query_caps(output, nullptr));
  std::ranges::stable_partition(factories, [&](const ObjectPtr<GstElementFactory>& factory) {
    return std::ranges::count(failed, GST_OBJECT_NAME(factory.get())) == 0 &&
           gst_element_factory_can_src_any_caps(factory.get(), taken.get()) != FALSE;
  });
}

}  // namespace

GstElement* add_decoder(GstBin* bin, GstCaps* caps, GstPad* output, const FailedDecoders& failed) {
  Factories factories = decoders_of(caps);
  if (!failed.empty()) put_substitutes_first(factories, output, failed);
  for (const ObjectPtr<GstElementFactory>& factory : factories) {
    GstElement* made = gst_element_factory_create(factory.get(), nullptr);
    if (made == nullptr) continue;
    const ObjectPtr<GstElement> decoder(GST_ELEMENT(gst_object_ref_sink(made)));
    gst_bin_add(bin, made);
    // Linked first, since NVDEC asks downstream for a CUDA context as it opens.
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

std::string factory_name(GstElement* decoder) {
  return GST_OBJECT_NAME(gst_element_get_factory(decoder));
}

bool is_hardware(GstElement* decoder) {
  return mentions(gst_element_get_metadata(decoder, GST_ELEMENT_METADATA_KLASS), GST_ELEMENT_FACTORY_KLASS_HARDWARE);
}

}  // namespace gsttorch::camera
