// Sends requests to one camera, and logs in when it is challenged.
#pragma once

#include "gst/camera/rtsp/challenge.hpp"
#include "gst/camera/rtsp/channel.hpp"
#include "gst/camera/rtsp/login_throttle.hpp"

namespace gsttorch::camera {

struct RtspRequest {
  GstRTSPMethod method;
  std::string uri;
  std::vector<std::pair<GstRTSPHeaderField, std::string>> headers;
  // Only an optional request has its own timeout. The others use the element's.
  std::optional<std::chrono::milliseconds> timeout;
  RtspChannel::Wait wait = RtspChannel::Wait::until_cancelled;
};

// Only the session's thread may use it. Its methods throw ConnectionError.
class RtspClient {
 public:
  // Connects. It sets `timeout_paused_until` to the end of each wait for a login, which must not count as the camera's
  // silence.
  RtspClient(RtspChannel& channel, Target target, std::chrono::milliseconds timeout,
             std::atomic<Clock::time_point>& timeout_paused_until);

  const Target& target() const { return target_; }
  // If the login is refused or no response comes, an optional request returns null and any other throws.
  RtspMessage ask(const RtspRequest& request);
  // From here on the connection cannot be replaced, unless the video comes over UDP.
  void note_session(std::string id) { session_ = std::move(id); }
  bool has_session() const { return session_.has_value(); }

 private:
  class Permit;

  std::unique_ptr<Permit> await_permit(const RtspRequest& request, int tries, Clock::time_point deadline);
  std::unique_ptr<Permit> await_required_permit(const RtspRequest& request);
  RtspMessage ask_with_secret_uri(const RtspRequest& request);
  RtspMessage answer_challenge(const RtspRequest& request, GstRTSPMessage* challenge);
  RtspMessage log_in(const RtspRequest& request, Permit& permit, bool is_nonce_fresh);
  RtspMessage send(const RtspRequest& request, Permit* permit);
  bool adopt_challenge(GstRTSPMessage* response);
  static RtspMessage fail_request(const RtspRequest& request, ConnectionEnd::Kind kind, const std::string& reason);

  RtspChannel& channel_;
  Target target_;
  std::chrono::milliseconds timeout_;
  std::atomic<Clock::time_point>& timeout_paused_until_;
  bool has_secret_uri_;  // The password is a URI parameter, so every request carries it.
  std::shared_ptr<LoginThrottle> throttle_;
  std::optional<Challenge> challenge_;
  std::string client_nonce_;
  std::optional<std::string> session_;
  bool is_refused_ = false;
};

}  // namespace gsttorch::camera
