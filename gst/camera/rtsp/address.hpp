// The addresses of an RTSP session, and where redirects may lead.
#pragma once

#include <gst/rtsp/gstrtspurl.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "gst/base/credentials.hpp"

namespace gsttorch::camera {

class Address {
 public:
  // Returns nothing unless `location` is a valid rtsp:// or rtsps:// URI with no login.
  static std::optional<Address> parse(const std::string& location);

  const GstRTSPUrl* url() const { return url_.get(); }
  bool is_encrypted() const { return (url_->transports & GST_RTSP_LOWER_TRANS_TLS) != 0; }
  std::string host() const;
  int port() const;
  // Returns the URI as it appears in a request.
  std::string text() const;

 private:
  explicit Address(GstRTSPUrl* url) : url_(url, gst_rtsp_url_free) {}

  std::shared_ptr<GstRTSPUrl> url_;
};

// The address of a session, and the login to use there.
struct Target {
  Address address;
  Login login;
  bool has_withheld_login = false;
};

// Returns the target after a request for `asked` was redirected to `location`. The user's login goes only to the user's
// host. Throws a ConnectionError if the location is malformed or would give up encryption.
Target redirected(const Target& first, const Target& current, const std::string& asked, const std::string& location);

// Resolves a relative reference as in RFC 3986. Returns `reference` itself if that fails.
std::string resolved(const std::string& base, const std::string& reference);

// Returns the URIs that a `control` attribute may mean, the likeliest first.
std::vector<std::string> control_uris(const std::string& base, const std::string& control);

}  // namespace gsttorch::camera
