// The state of a torchcamerasrc, and the event that carries it to torchpublish.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "gst/base/owned.hpp"

namespace gsttorch {

enum class CameraState : std::uint8_t { stopped, connecting, streaming, offline, unauthorized };

// The GEnum of torchcamerasrc's `state` property.
GType camera_state_type();
const char* nickname_of(CameraState state);

struct CameraReport {
  CameraState state = CameraState::stopped;
  std::string reason;
  // These two repeat the StreamOrigin, which may not have arrived yet.
  std::string name;
  std::string address;
};

// The event is out of band, so it passes a blocked queue and needs no caps before it. It arrives on any thread.
EventPtr make_camera_event(const CameraReport& report);
std::optional<CameraReport> parse_camera_event(GstEvent* event);

}  // namespace gsttorch
