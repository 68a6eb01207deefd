#pragma once

#include <gst/gst.h>

#include <string>

#include "engine/analytics/zones/report.hpp"

namespace gsttorch {

// The fields of the event's JSON, but for the frame's number, which only torchpublish counts. The caller owns it.
GstStructure* describe_event(const ZoneEvent& event, const std::string& stream);

}  // namespace gsttorch
