#pragma once

#include <string>

#include "gst/camera/monitor.hpp"
#include "gst/files/outlet.hpp"

namespace gsttorch::files {

// Plays a video file to its end, or until the outlet halts. Whoever halts it from outside does so under the monitor.
// Gives what was wrong with the file, in sentences that do not name it, or nothing. It may also throw that.
std::string play_video(const std::string& path, Outlet& outlet, camera::Monitor& monitor);

}  // namespace gsttorch::files
