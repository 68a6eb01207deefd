#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "engine/sinks/stream_status.hpp"
#include "gst/base/camera_state.hpp"

namespace gsttorch {

// Turns the reports of the cameras upstream into the state of one stream. Each method returns the states to publish,
// in order. Not thread-safe.
class CameraStates {
 public:
  // The stream's name is the first of `own_name`, a lone camera's name, and `element_name`.
  CameraStates(std::string own_name, std::string element_name)
      : own_name_(std::move(own_name)), element_name_(std::move(element_name)) {}

  std::vector<StreamState> report(const CameraReport& camera);
  // A file gets a state only if it is live, and so stands in for a camera.
  std::vector<StreamState> note_live();
  std::vector<StreamState> stop();

 private:
  std::vector<StreamState> changes();

  const std::string own_name_;
  const std::string element_name_;
  std::map<std::string, CameraReport> running_;  // The key is the camera's address.
  std::optional<CameraReport> latest_;
  bool is_mixed_ = false;  // A compositor has joined several cameras.
  bool is_camera_ = false;
  std::optional<StreamState> published_;
  bool has_published_stop_ = false;
};

}  // namespace gsttorch
