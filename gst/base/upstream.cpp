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

std::vector<ObjectPtr<GstElement>> elements_upstream(GstPad* sink_pad) {
  std::vector<ObjectPtr<GstElement>> elements;
  std::vector<ObjectPtr<GstPad>> inputs;
  add_once(inputs, sink_pad);
  // NOLINTNEXTLINE(modernize-loop-convert): the list grows.
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const ObjectPtr<GstPad> source_pad(gst_pad_get_peer(inputs[i].get()));
    if (!source_pad) continue;
    const ObjectPtr<GstElement> element(gst_pad_get_parent_element(source_pad.get()));
    if (element) add_once(elements, element.get());
    for (const ObjectPtr<GstPad>& input : inputs_of(source_pad.get())) add_once(inputs, input.get());
  }
  return elements;
}

}  // namespace gsttorch
