#include "gst/camera/status.hpp"

#include <array>

#include "engine/core/text.hpp"
#include "gst/base/log.hpp"
#include "gst/base/messages.hpp"

namespace gsttorch::camera {
namespace {

// In the order of State.
constexpr std::array<GEnumValue, 6> kStates{{{0, "Not started, ended or failed", "stopped"},
                                             {1, "Making the first attempt", "connecting"},
                                             {2, "Giving frames", "streaming"},
                                             {3, "Unreachable or silent, and being retried", "offline"},
                                             {4, "Refusing the login, and being retried", "unauthorized"},
                                             {}}};

GType state_type() {
  static const GType type = g_enum_register_static("GstTorchCameraState", kStates.data());
  return type;
}

}  // namespace

const char* nickname_of(State state) {
  return kStates.at(static_cast<std::size_t>(state)).value_nick;
}

GParamSpec* Status::spec() {
  return g_param_spec_enum("state", "State", "How the camera is doing. Each change posts a camera-state message",
                           state_type(), 0, static_cast<GParamFlags>(G_PARAM_READABLE | G_PARAM_STATIC_STRINGS));
}

bool Status::set(State state, const Source& source, const std::string& reason) {
  const bool is_retried = state == State::offline || state == State::unauthorized;
  const bool is_change = state_.exchange(state) != state;
  if (is_change) {
    if (!is_retried) warned_.clear();
    announce(state, source, reason);
  }
  // gst-launch prints no element message unless it is asked to.
  if (is_retried) {
    warn(GST_RESOURCE_ERROR, state == State::offline ? GST_RESOURCE_ERROR_READ : GST_RESOURCE_ERROR_NOT_AUTHORIZED,
         concat(source.title, ": ", reason, " Retrying."));
  }
  return is_change;
}

void Status::warn(GQuark domain, int code, const std::string& text) {
  if (!warned_.insert(text).second) return;
  gst_element_message_full(element_, GST_MESSAGE_WARNING, domain, code, g_strdup(text.c_str()), nullptr, __FILE__,
                           GST_FUNCTION, __LINE__);
}

void Status::announce(State state, const Source& source, const std::string& reason) {
  const int number = static_cast<int>(state);
  ElementLog(element_).info(source.title, ": ", nickname_of(state), ". ", reason);
  GstStructure* fields = gst_structure_new("camera-state", "state", state_type(), number, "uri", G_TYPE_STRING,
                                           source.shown_uri.c_str(), "stream-name", G_TYPE_STRING, source.name.c_str(),
                                           "reason", G_TYPE_STRING, reason.c_str(), nullptr);
  gst_element_post_message(element_, gst_message_new_element(GST_OBJECT(element_), fields));
  g_object_notify(G_OBJECT(element_), "state");
}

}  // namespace gsttorch::camera
