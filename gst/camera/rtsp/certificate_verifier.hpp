// Verifies the certificate of an rtsps:// camera.
#pragma once

#include <string>

#include "gst/camera/rtsp/gio.hpp"

namespace gsttorch::camera {

class CertificateVerifier {
 public:
  // Trusts the system's CAs.
  CertificateVerifier() = default;
  // Takes the properties ca-file and fingerprint. Throws an Error, which begins with `title`, if one is unusable.
  CertificateVerifier(const std::string& ca_file, const std::string& fingerprint, const std::string& title);

  bool is_customized() const { return authorities_ || !pinned_.empty(); }

  // These two throw a ConnectionError.
  static void require_tls();
  void check(GTlsCertificate* certificate, const std::string& host) const;

 private:
  GioPtr<GTlsDatabase> authorities_;
  std::string pinned_;  // Lower-case hexadecimal digits.
};

// Captures the TLS connection that this thread opens while the object exists. GstRTSPConnection shows a client only the
// certificates that the system distrusts, but a pinned fingerprint must be checked against every one.
class HandshakeWatch {
 public:
  HandshakeWatch();
  ~HandshakeWatch();
  HandshakeWatch(const HandshakeWatch&) = delete;
  HandshakeWatch& operator=(const HandshakeWatch&) = delete;

  // Returns null if there was no handshake.
  GTlsCertificate* certificate() const;

 private:
  GioPtr<GTlsConnection> connection_;
};

}  // namespace gsttorch::camera
