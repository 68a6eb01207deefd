// The addresses of an RTSP session, and where redirects may lead.
#pragma once

#include <gst/rtsp/gstrtspurl.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "gst/camera/uri.hpp"

namespace gsttorch::camera {

class Address {
 public:
  // Nothing unless it is a sound rtsp:// or rtsps:// URI with no login.
  static std::optional<Address> parse(const std::string& location);

  const GstRTSPUrl* url() const { return url_.get(); }
  bool is_encrypted() const { return (url_->transports & GST_RTSP_LOWER_TRANS_TLS) != 0; }
  std::string host() const;
  int port() const;
  // As a request names it.
  std::string text() const;

 private:
  explicit Address(GstRTSPUrl* url) : url_(url, gst_rtsp_url_free) {}

  std::shared_ptr<GstRTSPUrl> url_;
};

// Where a session is held, and as whom.
struct Target {
  Address address;
  Login login;
  bool has_withheld_login = false;
};

// The target after a request for `asked` was redirected to `location`. The user's login goes to the user's host only.
// Throws a Failure for a location that is malformed or would give up encryption.
Target redirected(const Target& first, const Target& current, const std::string& asked, const std::string& location);

// As RFC 3986 joins the two. It is `reference` itself where they cannot be joined.
std::string resolved(const std::string& base, const std::string& reference);

// The URIs that a `control` attribute may mean, the likeliest first.
std::vector<std::string> control_uris(const std::string& base, const std::string& control);

}  // namespace gsttorch::camera
