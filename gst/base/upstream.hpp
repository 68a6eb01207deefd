// Finds the pads and elements upstream of a pad.
#pragma once

#include <vector>

#include "gst/base/owned.hpp"

namespace gsttorch {

// Returns the sink pads whose data leaves by this source pad. It steps into and out of bins too.
inline std::vector<ObjectPtr<GstPad>> inputs_of(GstPad* source_pad) {
  std::vector<ObjectPtr<GstPad>> inputs;
  const std::unique_ptr<GstIterator, decltype(&gst_iterator_free)> links(gst_pad_iterate_internal_links(source_pad),
                                                                         gst_iterator_free);
  for (GstIteratorResult step = GST_ITERATOR_OK; links && (step == GST_ITERATOR_OK || step == GST_ITERATOR_RESYNC);) {
    GValue item = G_VALUE_INIT;
    step = gst_iterator_next(links.get(), &item);
    ObjectPtr<GstPad> pad(step == GST_ITERATOR_OK ? GST_PAD(g_value_dup_object(&item)) : nullptr);
    g_value_unset(&item);
    if (pad) inputs.push_back(std::move(pad));
    if (step != GST_ITERATOR_RESYNC) continue;
    inputs.clear();
    gst_iterator_resync(links.get());
  }
  return inputs;
}

// Returns the pad itself, and each pad through which data can reach it, nearest first.
std::vector<ObjectPtr<GstPad>> pads_upstream(GstPad* sink_pad);

// Returns each element whose output can reach the pad, inside bins too, nearest first.
std::vector<ObjectPtr<GstElement>> elements_upstream(GstPad* sink_pad);

}  // namespace gsttorch
