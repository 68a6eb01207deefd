#pragma once

#include <chrono>

#include "gst/base/settings.hpp"
#include "gst/base/stream_origin.hpp"
#include "gst/camera/rtsp/address.hpp"
#include "gst/camera/rtsp/trust.hpp"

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

// What the settings ask for, checked.
struct Source {
  enum class Kind : std::uint8_t { camera, file, looped_file };

  // Throws an Error if no amount of retrying would help.
  explicit Source(const CameraSettings& settings);

  bool is_live() const { return kind != Kind::file; }
  StreamOrigin origin() const;
  // Of a camera.
  Target target() const;

  Kind kind = Kind::camera;
  std::string shown_uri;  // The only form that may be printed.
  std::string name;
  std::string title;  // How messages name the stream.
  Login login;        // A file's location is its path.
  Trust trust;
  bool is_udp;
  std::chrono::milliseconds latency;
  std::chrono::milliseconds timeout;
};

}  // namespace gsttorch::camera
