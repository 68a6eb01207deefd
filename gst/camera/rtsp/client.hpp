// Makes requests of one camera, and logs in where it asks for that.
#pragma once

#include "gst/camera/rtsp/challenge.hpp"
#include "gst/camera/rtsp/channel.hpp"
#include "gst/camera/rtsp/login_gate.hpp"

namespace gsttorch::camera {

struct RtspRequest {
  GstRTSPMethod method;
  std::string uri;
  std::vector<std::pair<GstRTSPHeaderField, std::string>> headers;
  // A request that the session cannot do without has none: it waits as long as the camera is given.
  std::optional<std::chrono::milliseconds> patience;
  RtspChannel::Wait wait = RtspChannel::Wait::until_cancelled;
};

// For the session's thread. What goes wrong is thrown as a Failure.
class RtspClient {
 public:
  // Connects. `excused_until` is kept at the end of the latest wait for a login, which is not the camera's silence.
  RtspClient(RtspChannel& channel, Target target, std::chrono::milliseconds timeout,
             std::atomic<Clock::time_point>& excused_until);

  const Target& target() const { return target_; }
  // A request with its own patience gets null where another would throw for a refused login or for no answer.
  RtspMessage ask(const RtspRequest& request);
  // From here on the connection cannot be replaced, unless the video comes over UDP.
  void note_session(std::string id) { session_ = std::move(id); }
  bool has_session() const { return session_.has_value(); }

 private:
  class Pass;

  std::unique_ptr<Pass> await_pass(const RtspRequest& request, int tries, Clock::time_point deadline);
  std::unique_ptr<Pass> await_only_pass(const RtspRequest& request);
  RtspMessage ask_with_secret_uri(const RtspRequest& request);
  RtspMessage answer_challenge(const RtspRequest& request, GstRTSPMessage* challenge);
  RtspMessage log_in(const RtspRequest& request, Pass& pass, bool is_nonce_fresh);
  RtspMessage send(const RtspRequest& request, Pass* pass);
  bool adopt_challenge(GstRTSPMessage* response);
  static RtspMessage give_up(const RtspRequest& request, Outcome::Kind kind, const std::string& reason);

  RtspChannel& channel_;
  Target target_;
  std::chrono::milliseconds timeout_;
  std::atomic<Clock::time_point>& excused_until_;
  bool has_secret_uri_;  // The login is among its parameters, so every request carries it.
  std::shared_ptr<LoginGate> gate_;
  std::optional<Challenge> challenge_;
  std::string client_nonce_;
  std::optional<std::string> session_;
  bool is_refused_ = false;
};

}  // namespace gsttorch::camera
