// Inspects a video file's container before it is played.
#pragma once

#include <string>

#include "gst/base/owned.hpp"

namespace gsttorch::files {

// Returns the file's type, from its content. Throws an Error, which does not name the file, if it cannot hold a video.
CapsPtr container_of(const std::string& path);

std::string_view media_type(const GstCaps* caps);

inline bool is_mp4(std::string_view type) {
  return type == "video/quicktime" || type == "application/x-3gp" || type == "audio/x-m4a";
}

inline bool is_matroska(std::string_view type) {
  return type == "video/x-matroska" || type == "video/webm";
}

// Returns the first video track's `image-orientation`, which matroskademux does not read.
std::string matroska_orientation(const std::string& path);

// Whether the file is shorter than its own headers say. Demuxers take that for the end of the video.
bool is_truncated(const std::string& path, const GstCaps* container);

}  // namespace gsttorch::files
