// The `state` property, and the messages that announce it.
#pragma once

#include <gst/gst.h>

#include <atomic>
#include <cstdint>
#include <set>
#include <string>

#include "gst/camera/settings.hpp"

namespace gsttorch::camera {

enum class State : std::uint8_t { stopped, connecting, streaming, offline, unauthorized };

const char* nickname_of(State state);

// Any thread may read it, and one at a time may set it.
class Status {
 public:
  static GParamSpec* spec();

  explicit Status(GstElement* element) : element_(element) {}

  State state() const { return state_; }

  // Announces a change of state, and warns of the reason. Tells whether the state changed.
  bool set(State state, const Source& source, const std::string& reason);
  // Each warning is given once until frames come anew, so a camera that stays off does not fill the bus.
  void warn(GQuark domain, int code, const std::string& text);

 private:
  void announce(State state, const Source& source, const std::string& reason);

  GstElement* element_;
  std::atomic<State> state_{State::stopped};
  std::set<std::string> warned_;
};

}  // namespace gsttorch::camera
