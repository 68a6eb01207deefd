// Basic and Digest logins (RFC 7617 and RFC 7616). GStreamer's own digest is MD5 only, and has no qop.
#pragma once

#include <gst/rtsp/gstrtspmessage.h>

#include <optional>
#include <string>
#include <vector>

#include "gst/camera/uri.hpp"

namespace gsttorch::camera {

struct Challenge {
  std::optional<GChecksumType> hash;  // None for Basic.
  std::string algorithm;              // As the camera spelled it.
  std::string realm;
  std::string nonce;
  std::optional<std::string> opaque;
  std::string qop;  // The one that is answered, if any.
  bool is_stale = false;
  unsigned uses = 0;
};

// Those that can be answered, in the camera's order. Basic gives the password away, so it counts only if no Digest
// does.
std::vector<Challenge> challenges_in(GstRTSPMessage* response);

// The value of a request's Authorization header. It counts a use of the nonce.
std::string authorization(Challenge& challenge, const Login& login, const std::string& method, const std::string& uri,
                          const std::string& client_nonce);

}  // namespace gsttorch::camera
