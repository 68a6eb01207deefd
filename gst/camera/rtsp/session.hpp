// One RTSP session, in a thread of its own, from connecting to TEARDOWN.
#pragma once

#include <thread>

#include "gst/camera/rtsp/client.hpp"
#include "gst/camera/rtsp/description.hpp"

namespace gsttorch::camera {

// This takes the place of rtspsrc, which shows no response to its application. With it, a failed login cannot be
// counted or told from a stale nonce, a SHA-256 challenge cannot be answered, and a redirect takes the password along.
class RtspSession {
 public:
  // `on_end` is called in the session's thread, unless the end comes as an EOS through the receiver.
  RtspSession(const Source& source, RtpReceiver& receiver, std::function<void(Outcome)> on_end);
  // Takes leave of the camera, and does not wait long for it.
  ~RtspSession();
  RtspSession(const RtspSession&) = delete;
  RtspSession& operator=(const RtspSession&) = delete;

  // When it last waited to log in. For any thread.
  Clock::time_point last_excuse() const { return std::min(excused_until_.load(), Clock::now()); }

 private:
  void run() noexcept;
  RtspClient& open();
  void begin(RtspClient& client);
  void set_up(RtspClient& client, const Description& description);
  void keep_alive(RtspClient& client);
  void remind(RtspClient& client);
  bool has_outlived_connection(RtspClient& client);
  void tear_down() noexcept;

  const Source& source_;
  RtpReceiver& receiver_;
  std::function<void(Outcome)> on_end_;
  RtspChannel channel_;
  std::optional<RtspClient> client_;
  std::string stream_uri_;  // What PLAY and the later requests name.
  GstRTSPMethod keep_alive_method_ = GST_RTSP_OPTIONS;
  std::chrono::milliseconds keep_alive_interval_{};
  std::atomic<Clock::time_point> excused_until_{Clock::time_point()};
  Monitor monitor_;
  bool has_finished_ = false;  // Under the monitor.
  std::thread thread_;
};

}  // namespace gsttorch::camera
