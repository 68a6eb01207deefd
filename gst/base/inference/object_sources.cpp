#include "gst/base/inference/object_sources.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "engine/core/text.hpp"
#include "gst/base/upstream.hpp"

namespace gsttorch {
namespace {

// The name of the project that the element comes from. It is empty for an application's own.
std::string project_of(GstElement* element) {
  GstElementFactory* factory = gst_element_get_factory(element);
  const ObjectPtr<GstPlugin> plugin(factory != nullptr ? gst_plugin_feature_get_plugin(GST_PLUGIN_FEATURE(factory))
                                                       : nullptr);
  return plugin ? gst_plugin_get_source(plugin.get()) : "";
}

bool is_known_to_add_nothing(GstElement* element) {
  // A selector may switch to a branch that has a detector.
  constexpr auto kOpenElements = std::to_array<std::string_view>({"appsrc", "input-selector", "torchdetect"});
  constexpr auto kPlainProjects = std::to_array<std::string_view>(
      {"gstreamer", "gst-plugins-base", "gst-plugins-good", "gst-plugins-ugly", "gst-libav", "gst-torch"});
  // GStreamer's other projects also have detectors, and elements that bring metadata from other pipelines.
  constexpr auto kPlainKinds =
      std::to_array<std::string_view>({"Codec", "Converter", "Decoder", "Demuxer", "Hardware", "Parser", "Uploader"});
  if (GST_IS_BIN(element)) return true;  // Its children are asked in its place.
  const std::string project = project_of(element);
  if (!project.starts_with("gst")) return false;
  GstElementFactory* factory = gst_element_get_factory(element);
  if (std::ranges::count(kOpenElements, std::string_view(GST_OBJECT_NAME(factory))) > 0) return false;
  const std::vector<std::string> kinds =
      split(gst_element_factory_get_metadata(factory, GST_ELEMENT_METADATA_KLASS), '/');
  return std::ranges::count(kPlainProjects, project) > 0 ||
         std::ranges::find_first_of(kinds, kPlainKinds) != kinds.end();
}

bool hands_off_buffers(GstElement* element) {
  const guint signal = g_signal_lookup("handoff", G_OBJECT_TYPE(element));
  return signal != 0 && g_signal_has_handler_pending(element, signal, 0, TRUE) != FALSE;
}

bool is_in_plugin(void* function) {
  Dl_info place{};
  return dladdr(function, &place) != 0 && place.dli_fname != nullptr &&
         std::filesystem::path(place.dli_fname).filename().string().starts_with("libgst");
}

// GStreamer has no function that lists probes, but the list is part of a pad's fixed layout. Plugins, ours included,
// set probes for their own ends.
bool has_applications_probe(GstPad* pad) {
  constexpr guint kBuffers = guint{GST_PAD_PROBE_TYPE_BUFFER} | guint{GST_PAD_PROBE_TYPE_BUFFER_LIST};
  std::vector<void*> callbacks;
  {
    GST_OBJECT_LOCK(pad);
    const std::unique_ptr<GMutex, decltype(&g_mutex_unlock)> lock(GST_OBJECT_GET_LOCK(pad), g_mutex_unlock);
    for (const GHook* hook = pad->probes.hooks; hook != nullptr; hook = hook->next) {
      if (G_HOOK_IS_VALID(hook) && ((hook->flags >> G_HOOK_FLAG_USER_SHIFT) & kBuffers) != 0)
        callbacks.push_back(hook->func);
    }
  }
  return !std::ranges::all_of(callbacks, is_in_plugin);
}

}  // namespace

bool has_other_vendors_element(GstPad* sink_pad) {
  return std::ranges::any_of(elements_upstream(sink_pad), [](const ObjectPtr<GstElement>& element) {
    const std::string project = project_of(element.get());
    return !project.empty() && !project.starts_with("gst");
  });
}

bool may_receive_objects(GstPad* sink_pad) {
  const auto may_add = [](const ObjectPtr<GstElement>& element) {
    return !is_known_to_add_nothing(element.get()) || hands_off_buffers(element.get());
  };
  const auto is_probed = [](const ObjectPtr<GstPad>& pad) { return has_applications_probe(pad.get()); };
  return std::ranges::any_of(elements_upstream(sink_pad), may_add) ||
         std::ranges::any_of(pads_upstream(sink_pad), is_probed);
}

}  // namespace gsttorch
