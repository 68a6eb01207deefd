// Basic and Digest logins (RFC 7617 and RFC 7616). GStreamer's own digest is MD5 only, and has no qop.
#pragma once

#include <gst/rtsp/gstrtspmessage.h>

#include <optional>
#include <string>
#include <vector>

#include "gst/base/credentials.hpp"

namespace gsttorch::camera {

struct Challenge {
  std::optional<GChecksumType> hash;  // Basic has no hash.
  std::string algorithm;              // As the camera spelled it.
  std::string realm;
  std::string nonce;
  std::optional<std::string> opaque;
  std::string qop;  // This is the qop that we answer with, if any.
  bool is_stale = false;
  unsigned uses = 0;
};

// Returns the supported challenges, in the camera's order. Basic reveals the password, so it is returned only if no
// Digest is supported.
std::vector<Challenge> challenges_in(GstRTSPMessage* response);

// Returns the value of a request's Authorization header, and counts a use of the nonce.
std::string authorization(Challenge& challenge, const Login& login, const std::string& method, const std::string& uri,
                          const std::string& client_nonce);

}  // namespace gsttorch::camera
