// Tells from the pipeline what could give a frame its objects, where no torchdetect answers for them.
#pragma once

#include <gst/gst.h>

namespace gsttorch {

// An element that is neither GStreamer's nor ours may be a detector.
bool has_other_vendors_element(GstPad* sink_pad);

// It is false only if every element upstream is known to add no objects, and the application has no probe or handler
// through which it could.
bool may_receive_objects(GstPad* sink_pad);

}  // namespace gsttorch
