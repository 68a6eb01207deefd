// Reads the SDP with which a camera answers DESCRIBE.
#pragma once

#include "gst/camera/rtsp/channel.hpp"

namespace gsttorch::camera {

struct Description {
  struct Uris {
    std::string stream;  // For PLAY and the later requests.
    std::string track;   // For SETUP.
  };

  // Cameras disagree on how a track is named. The likeliest comes first, and there is at least one.
  std::vector<Uris> uris;
  std::string profile;  // This is the RTP profile.
  std::string range;    // For PLAY.
};

// Chooses the first supported video track, and describes it to `receiver`. Returns nothing if there is none.
std::optional<Description> read_description(const GstRTSPMessage* response, const std::string& asked,
                                            RtpReceiver& receiver);

}  // namespace gsttorch::camera
