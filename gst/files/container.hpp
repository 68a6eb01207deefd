// What a video file's bytes say before it is played.
#pragma once

#include <string>

#include "gst/base/owned.hpp"

namespace gsttorch::files {

// The kind of file, by its content. One that cannot hold a video is an Error, whose text does not name the file.
CapsPtr container_of(const std::string& path);

std::string_view media_type(const GstCaps* caps);

inline bool is_mp4(std::string_view type) {
  return type == "video/quicktime" || type == "application/x-3gp" || type == "audio/x-m4a";
}

inline bool is_matroska(std::string_view type) {
  return type == "video/x-matroska" || type == "video/webm";
}

// How the first video track is shown, as an `image-orientation`. matroskademux does not read that.
std::string matroska_orientation(const std::string& path);

// Whether the file is shorter than its own headers say. Demuxers take that for the end of the video.
bool is_cut_short(const std::string& path, const GstCaps* container);

}  // namespace gsttorch::files
