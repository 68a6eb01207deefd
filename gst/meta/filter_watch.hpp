// Some filters tell a meta too little of what they do to the picture, so a probe on their pads adds the rest.
// The probes stay for as long as those filters do, and each filter gets them once.
#pragma once

#include <gst/gst.h>

namespace gsttorch {

// Before GStreamer 1.28, a scaler does not say whether it adds borders, and it never tells of its converter-config. A
// videoflip or a videocrop whose settings have changed moves the next frame's metas by the old ones. Filters drop or
// misplace another vendor's regions at the picture's edges. A cudaupload does not say that it leaves the picture as it
// is.
void watch_filters(GstPad* sink_pad);

// A compositor does not say that an input with no metadata covers another, or that one shows through. Tells whether it
// has found one that was not watched yet.
bool watch_compositors(GstPad* sink_pad);

}  // namespace gsttorch
