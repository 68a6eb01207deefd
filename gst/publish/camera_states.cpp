#include "gst/publish/camera_states.hpp"

#include <algorithm>

#include "engine/core/text.hpp"

namespace gsttorch {
namespace {

constexpr const char* kStoppedState = "stopped";

int gravity_of(const CameraReport& camera) {
  if (camera.state == "streaming") return 0;
  return camera.state == "connecting" ? 1 : 2;
}

}  // namespace

std::vector<StreamState> CameraStates::report(const CameraReport& camera) {
  latest_ = camera;
  running_[camera.place] = camera;
  if (camera.state == kStoppedState) running_.erase(camera.place);
  is_mixed_ |= running_.size() > 1;
  is_camera_ |= lower_case(camera.place).starts_with("rtsp");
  return changes();
}

std::vector<StreamState> CameraStates::note_live() {
  is_camera_ = true;
  return changes();
}

std::vector<StreamState> CameraStates::stop() {
  if (running_.empty()) return {};
  running_.clear();
  latest_ = {kStoppedState, "", latest_.name, latest_.place};
  return changes();
}

std::vector<StreamState> CameraStates::changes() {
  if (!is_camera_ || latest_.state.empty()) return {};
  const auto gravest = std::ranges::max_element(running_, {}, [](const auto& each) { return gravity_of(each.second); });
  const CameraReport& camera = gravest == running_.end() ? latest_ : gravest->second;
  StreamState now{own_name_, camera.state, camera.reason};
  if (now.stream.empty()) now.stream = is_mixed_ || camera.name.empty() ? element_name_ : camera.name;
  if (is_mixed_ && !now.reason.empty() && !camera.name.empty()) now.reason = concat(camera.name, ": ", now.reason);

  std::vector<StreamState> due;
  if (published_ && published_->stream != now.stream && published_->state != kStoppedState) {
    due.push_back({published_->stream, kStoppedState, ""});
  }
  if (published_ != now) due.push_back(now);
  published_ = now;
  return due;
}

}  // namespace gsttorch
