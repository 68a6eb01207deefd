#pragma once

#include <string>

#include "gst/base/source/monitor.hpp"
#include "gst/files/file_output.hpp"

namespace gsttorch::files {

// Plays a video file to its end, or until the output's flow stops. Another thread may stop the flow only under the
// monitor. Returns what was wrong with the file, in sentences that do not name it, or an empty string. It may also
// throw that as an Error.
std::string play_video(const std::string& path, FileOutput& output, Monitor& monitor);

}  // namespace gsttorch::files
