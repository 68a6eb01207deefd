// The `state` property, and the messages that announce it.
#pragma once

#include <gst/gst.h>

#include <atomic>
#include <cstdint>
#include <set>
#include <string>

#include "gst/base/camera_state.hpp"
#include "gst/camera/settings.hpp"

namespace gsttorch::camera {

// Any thread may read the state, and one at a time may set it.
class StateReporter {
 public:
  static GParamSpec* spec();

  explicit StateReporter(GstElement* element) : element_(element) {}

  CameraState state() const { return state_; }

  // Announces a change of state, and posts the reason as a warning. Returns whether the state changed.
  bool set(CameraState state, const SourceConfig& config, const std::string& reason);
  // Each warning is posted once until frames come again, so a camera that stays off does not fill the bus.
  void warn(GQuark domain, int code, const std::string& text);

 private:
  void announce(CameraState state, const SourceConfig& config, const std::string& reason);

  GstElement* element_;
  std::atomic<CameraState> state_{CameraState::stopped};
  std::set<std::string> warned_;
};

}  // namespace gsttorch::camera
