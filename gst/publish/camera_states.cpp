#include "gst/publish/camera_states.hpp"

#include <algorithm>

#include "engine/core/text.hpp"

namespace gsttorch {
namespace {

int severity_of(const CameraReport& camera) {
  if (camera.state == CameraState::streaming) return 0;
  return camera.state == CameraState::connecting ? 1 : 2;
}

}  // namespace

std::vector<StreamState> CameraStates::report(const CameraReport& camera) {
  latest_ = camera;
  running_[camera.address] = camera;
  if (camera.state == CameraState::stopped) running_.erase(camera.address);
  is_mixed_ |= running_.size() > 1;
  is_camera_ |= lower_case(camera.address).starts_with("rtsp");
  return changes();
}

std::vector<StreamState> CameraStates::note_live() {
  is_camera_ = true;
  return changes();
}

std::vector<StreamState> CameraStates::stop() {
  if (running_.empty()) return {};
  running_.clear();
  if (latest_) latest_ = CameraReport{CameraState::stopped, "", latest_->name, latest_->address};
  return changes();
}

std::vector<StreamState> CameraStates::changes() {
  if (!is_camera_ || !latest_) return {};
  const auto worst = std::ranges::max_element(running_, {}, [](const auto& each) { return severity_of(each.second); });
  const CameraReport& camera = worst == running_.end() ? *latest_ : worst->second;
  StreamState now{own_name_, nickname_of(camera.state), camera.reason};
  if (now.stream.empty()) now.stream = is_mixed_ || camera.name.empty() ? element_name_ : camera.name;
  if (is_mixed_ && !now.reason.empty() && !camera.name.empty()) now.reason = concat(camera.name, ": ", now.reason);

  std::vector<StreamState> due;
  if (published_ && published_->stream != now.stream && !has_published_stop_) {
    due.push_back({published_->stream, nickname_of(CameraState::stopped), ""});
  }
  if (published_ != now) due.push_back(now);
  published_ = now;
  has_published_stop_ = camera.state == CameraState::stopped;
  return due;
}

}  // namespace gsttorch
