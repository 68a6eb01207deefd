// All that our elements have said of a frame, and the name of the stream that it belongs to.
#pragma once

#include <gst/gst.h>

#include "engine/sinks/json_line.hpp"

namespace gsttorch {

// The buffer must be writable.
void attach_zone_report(GstBuffer* buffer, ZoneReport report);
// Those of every torchzones that the buffer has passed, as one.
std::optional<ZoneReport> read_zone_report(GstBuffer* buffer);

// Fills in what the buffer's metadata tells.
FrameRecord read_record(GstBuffer* buffer, Size frame);

// torchzones asks downstream for the name that torchpublish gives the stream, so that one setting names it everywhere.
std::optional<std::string> query_stream_name(GstPad* source_pad);
// False if the query is about something else.
bool answer_stream_name_query(GstQuery* query, const std::string& name);

}  // namespace gsttorch
