#include "gst/base/camera_state.hpp"

#include <algorithm>
#include <array>
#include <cstddef>

#include "gst/base/event_fields.hpp"

namespace gsttorch {
namespace {

constexpr const char* kCameraEvent = "GstTorchCameraState";

// In the order of CameraState.
constexpr std::array<GEnumValue, 6> kCameraStates{{{0, "Not started, ended or failed", "stopped"},
                                                   {1, "Making the first attempt", "connecting"},
                                                   {2, "Giving frames", "streaming"},
                                                   {3, "Unreachable or silent, and being retried", "offline"},
                                                   {4, "Refusing the login, and being retried", "unauthorized"},
                                                   {}}};

}  // namespace

GType camera_state_type() {
  static const GType type = g_enum_register_static("GstTorchCameraState", kCameraStates.data());
  return type;
}

const char* nickname_of(CameraState state) {
  return kCameraStates.at(static_cast<std::size_t>(state)).value_nick;
}

EventPtr make_camera_event(const CameraReport& report) {
  GstStructure* fields = gst_structure_new_empty(kCameraEvent);
  set_text_field(fields, "state", nickname_of(report.state));
  set_text_field(fields, "reason", report.reason);
  set_text_field(fields, "name", report.name);
  set_text_field(fields, "address", report.address);
  return EventPtr(gst_event_new_custom(GST_EVENT_CUSTOM_DOWNSTREAM_OOB, fields));
}

std::optional<CameraReport> parse_camera_event(GstEvent* event) {
  if (gst_event_has_name(event, kCameraEvent) == FALSE) return std::nullopt;
  const std::string nickname = text_field(event, "state");
  const auto* state = std::ranges::find_if(kCameraStates, [&](const GEnumValue& value) {
    return value.value_nick != nullptr && nickname == value.value_nick;
  });
  if (state == kCameraStates.end()) return std::nullopt;
  return CameraReport{static_cast<CameraState>(state->value), text_field(event, "reason"), text_field(event, "name"),
                      text_field(event, "address")};
}

}  // namespace gsttorch
