// One RTSP session, in a thread of its own, from connecting to TEARDOWN.
#pragma once

#include <thread>

#include "gst/base/source/monitor.hpp"
#include "gst/camera/rtsp/client.hpp"
#include "gst/camera/rtsp/description.hpp"

namespace gsttorch::camera {

// This replaces rtspsrc, which shows no response to its application. With rtspsrc, a failed login cannot be counted or
// told from a stale nonce, a SHA-256 challenge cannot be answered, and a redirect takes the password along.
class RtspSession {
 public:
  // `on_end` is called in the session's thread, unless the end comes as an EOS through the receiver.
  RtspSession(const SourceConfig& config, RtpReceiver& receiver, std::function<void(ConnectionEnd)> on_end);
  // Sends TEARDOWN, and waits only briefly for the response.
  ~RtspSession();
  RtspSession(const RtspSession&) = delete;
  RtspSession& operator=(const RtspSession&) = delete;

  // The end of the last wait to log in. Any thread may call this.
  Clock::time_point last_login_wait() const { return std::min(timeout_paused_until_.load(), Clock::now()); }

 private:
  void run() noexcept;
  RtspClient& open();
  void begin(RtspClient& client);
  void set_up(RtspClient& client, const Description& description);
  void keep_alive(RtspClient& client);
  void send_keep_alive(RtspClient& client);
  bool session_survives_close(RtspClient& client);
  void tear_down() noexcept;

  const SourceConfig& config_;
  RtpReceiver& receiver_;
  std::function<void(ConnectionEnd)> on_end_;
  RtspChannel channel_;
  std::optional<RtspClient> client_;
  std::string stream_uri_;  // What PLAY and the later requests name.
  GstRTSPMethod keep_alive_method_ = GST_RTSP_OPTIONS;
  std::chrono::milliseconds keep_alive_interval_{};
  std::atomic<Clock::time_point> timeout_paused_until_{Clock::time_point()};
  Monitor monitor_;
  bool has_finished_ = false;  // The monitor guards it.
  std::thread thread_;
};

}  // namespace gsttorch::camera
