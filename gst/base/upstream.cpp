#include "gst/base/upstream.hpp"

#include <algorithm>

namespace gsttorch {
namespace {

template <class Object>
void add_once(std::vector<ObjectPtr<Object>>& list, Object* object) {
  if (std::ranges::count(list, object, &ObjectPtr<Object>::get) == 0) {
    list.emplace_back(static_cast<Object*>(gst_object_ref(object)));
  }
}

}  // namespace

std::vector<ObjectPtr<GstPad>> pads_upstream(GstPad* sink_pad) {
  std::vector<ObjectPtr<GstPad>> pads;
  add_once(pads, sink_pad);
  // NOLINTNEXTLINE(modernize-loop-convert): the list grows.
  for (std::size_t i = 0; i < pads.size(); ++i) {
    if (GST_PAD_IS_SRC(pads[i].get())) {
      for (const ObjectPtr<GstPad>& input : inputs_of(pads[i].get())) add_once(pads, input.get());
    } else if (const ObjectPtr<GstPad> source_pad(gst_pad_get_peer(pads[i].get())); source_pad) {
      add_once(pads, source_pad.get());
    }
  }
  return pads;
}

std::vector<ObjectPtr<GstElement>> elements_upstream(GstPad* sink_pad) {
  std::vector<ObjectPtr<GstElement>> elements;
  for (const ObjectPtr<GstPad>& pad : pads_upstream(sink_pad)) {
    const ObjectPtr<GstElement> element(GST_PAD_IS_SRC(pad.get()) ? gst_pad_get_parent_element(pad.get()) : nullptr);
    if (element) add_once(elements, element.get());
  }
  return elements;
}

}  // namespace gsttorch
