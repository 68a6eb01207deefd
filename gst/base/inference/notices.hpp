#pragma once

#include <gst/gst.h>

#include "engine/inference/notice.hpp"
#include "gst/base/inference/stats.hpp"

namespace gsttorch {

// Turns a session's notice into bus messages. A new model is also recorded in the stats, before its message is posted.
void post_notice(GstElement* element, InferenceStats& stats, const Notice& notice) noexcept;

}  // namespace gsttorch
