#pragma once

#include <chrono>

#include "gst/base/settings.hpp"
#include "gst/base/stream_origin.hpp"
#include "gst/camera/rtsp/address.hpp"
#include "gst/camera/rtsp/certificate_verifier.hpp"

namespace gsttorch::camera {

struct CameraSettings {
  std::string uri;
  int transport = 0;
  int latency = 0;
  int timeout = 0;
  bool loop = false;
  std::string stream_name;
  std::string ca_file;
  std::string fingerprint;

  static constexpr std::size_t kUriIndex = 0;
  static const std::vector<Property<CameraSettings>>& properties();
};

// The validated settings of one run.
struct SourceConfig {
  enum class Kind : std::uint8_t { camera, file, looped_file };

  // Throws an Error if no amount of retrying would help.
  SourceConfig(GstElement* owner, const CameraSettings& settings);

  bool is_live() const { return kind != Kind::file; }
  StreamOrigin origin() const;
  // Call this only for a camera.
  Target target() const;

  GstElement* element;  // This is the element for the log.
  Kind kind = Kind::camera;
  std::string shown_uri;  // Only this form of the URI may be printed.
  std::string name;
  std::string title;  // How messages name the stream.
  Login login;        // A file's location is its path.
  CertificateVerifier verifier;
  bool is_udp;
  std::chrono::milliseconds latency;
  std::chrono::milliseconds timeout;
};

}  // namespace gsttorch::camera
