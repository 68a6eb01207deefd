// Which certificates an rtsps:// camera may show.
#pragma once

#include <string>

#include "gst/camera/rtsp/gio.hpp"

namespace gsttorch::camera {

class Trust {
 public:
  // The system's authorities.
  Trust() = default;
  // The properties of these names. Throws an Error, which begins with `title`, if one is unusable.
  Trust(const std::string& ca_file, const std::string& fingerprint, const std::string& title);

  bool is_customized() const { return authorities_ || !pinned_.empty(); }

  // These two throw a Failure.
  static void require_tls();
  void check(GTlsCertificate* certificate, const std::string& host) const;

 private:
  GioPtr<GTlsDatabase> authorities_;
  std::string pinned_;  // Lower-case hexadecimal digits.
};

// Catches the TLS connection that this thread opens while it exists. GstRTSPConnection shows a client only the
// certificates that the system distrusts, but a pin must be checked against any.
class HandshakeWatch {
 public:
  HandshakeWatch();
  ~HandshakeWatch();
  HandshakeWatch(const HandshakeWatch&) = delete;
  HandshakeWatch& operator=(const HandshakeWatch&) = delete;

  // Null if there was no handshake.
  GTlsCertificate* certificate() const;

 private:
  GioPtr<GTlsConnection> connection_;
};

}  // namespace gsttorch::camera
