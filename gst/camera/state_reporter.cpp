#include "gst/camera/state_reporter.hpp"

#include "engine/core/text.hpp"
#include "gst/base/log.hpp"
#include "gst/base/messages.hpp"

namespace gsttorch::camera {

GParamSpec* StateReporter::spec() {
  return g_param_spec_enum("state", "State", "How the camera is doing. Each change posts a camera-state message",
                           camera_state_type(), 0, static_cast<GParamFlags>(G_PARAM_READABLE | G_PARAM_STATIC_STRINGS));
}

bool StateReporter::set(CameraState state, const SourceConfig& config, const std::string& reason) {
  const bool is_retried = state == CameraState::offline || state == CameraState::unauthorized;
  const bool is_change = state_.exchange(state) != state;
  if (is_change) {
    if (!is_retried) warned_.clear();
    announce(state, config, reason);
  }
  // gst-launch prints no element message unless it is asked to.
  if (is_retried) {
    warn(GST_RESOURCE_ERROR,
         state == CameraState::offline ? GST_RESOURCE_ERROR_READ : GST_RESOURCE_ERROR_NOT_AUTHORIZED,
         concat(config.title, ": ", reason, " Retrying."));
  }
  return is_change;
}

void StateReporter::warn(GQuark domain, int code, const std::string& text) {
  if (warned_.insert(text).second) post_warning(element_, domain, code, text);
}

void StateReporter::announce(CameraState state, const SourceConfig& config, const std::string& reason) {
  const int number = static_cast<int>(state);
  ElementLog(element_).info(config.title, " is now ", nickname_of(state), reason.empty() ? "" : ". ", reason);
  GstStructure* fields = gst_structure_new("camera-state", "state", camera_state_type(), number, "uri", G_TYPE_STRING,
                                           config.shown_uri.c_str(), "stream-name", G_TYPE_STRING, config.name.c_str(),
                                           "reason", G_TYPE_STRING, reason.c_str(), nullptr);
  gst_element_post_message(element_, gst_message_new_element(GST_OBJECT(element_), fields));
  g_object_notify(G_OBJECT(element_), "state");
}

}  // namespace gsttorch::camera
