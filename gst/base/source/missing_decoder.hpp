// What to tell a user whose GStreamer cannot decode a video.
#pragma once

#include <gst/gst.h>

#include <string>
#include <string_view>

#include "engine/core/text.hpp"

namespace gsttorch {

// Returns sentences that name the codec of `caps` and the package that decodes it.
inline std::string missing_decoder(const GstCaps* caps) {
  const std::string_view type = gst_structure_get_name(gst_caps_get_structure(caps, 0));
  const char* remedy = "Install gst-libav (Debian and Ubuntu: gstreamer1.0-libav).";
  if (type == "video/x-av1") {
    // gst-libav leaves AV1 out.
    remedy = "Install dav1d (Debian and Ubuntu: libdav1d-dev) and build gst-torch again, which adds torchav1dec.";
  } else if (type == "video/x-vp8" || type == "video/x-vp9" || type == "image/jpeg" || type == "image/png") {
    remedy = "Install gst-plugins-good (Debian and Ubuntu: gstreamer1.0-plugins-good).";
  } else if (type == "video/x-theora") {
    remedy = "Install a gst-plugins-base that has theoradec, as Debian's does, or convert the video with ffmpeg.";
  } else if (mentions(type, "unknown") || mentions(type, "fourcc")) {
    // Demuxers use these names for a codec that they do not know.
    remedy = "GStreamer does not know this codec. Convert the video with ffmpeg.";
  }
  return concat("There is no decoder for ", type, ". ", remedy);
}

}  // namespace gsttorch
