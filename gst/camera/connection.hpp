// One attempt to read the source. A camera plays through rtpbin ! parsebin ! queue ! decoder, and a file through
// filesrc ! parsebin ! decoder.
#pragma once

#include <thread>

#include "gst/base/source/decode_pipeline.hpp"
#include "gst/base/source/decoders.hpp"
#include "gst/camera/camera_output.hpp"
#include "gst/camera/connection_end.hpp"
#include "gst/camera/damage_check.hpp"
#include "gst/camera/decoder_startup.hpp"
#include "gst/camera/rtsp/session.hpp"

namespace gsttorch::camera {

class Connection final : private DecodePipeline::Listener {
 public:
  Connection(const SourceConfig& config, CameraOutput& output, Monitor& monitor, FailedDecoders failed);
  // Waits for a frame that is on its way downstream.
  ~Connection() override;
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  void open();
  // Plays a file that has ended again, with the same decoder. Returns whether it could.
  bool rewind();
  // Ends the connection. Only the first call counts.
  void finish(ConnectionEnd ending);

  // Read these two under the monitor. A rewind resets both.
  const std::optional<ConnectionEnd>& ending() const { return ending_; }
  bool has_frames() const { return has_frames_; }

  bool has_video() const { return has_video_; }
  // Returns null until a decoder has been chosen.
  GstElement* decoder() const { return decoder_; }
  // The coded frames that the decoder has taken since it last gave a picture.
  int frames_since_output() const { return frames_since_output_; }
  const DamageCheck& damage() const { return damage_; }
  // The time of the last packet, or the end of the last wait to log in if that is later.
  Clock::time_point last_packet() const;
  // This is the current time while frames wait for the decoder, so that a blocked downstream is not blamed on the
  // camera.
  Clock::time_point last_frame() const;

 private:
  friend struct ConnectionCallbacks;

  GstFlowReturn handle_frame(BufferPtr frame) override;
  void handle_event(EventPtr event) override;
  bool handle_query(GstQuery* query) override;
  void handle_message(GstMessage* message) override;
  void handle_exception(const std::exception& problem) override;

  void open_camera();
  void open_file();
  void count_discarded_frames();
  void parse(GstPad* packets);
  void decode(GstPad* coded);
  bool accept_hardware_input(GstPadProbeInfo* input);
  void handle_caps(EventPtr event);
  void adopt_latency();

  const SourceConfig& config_;
  CameraOutput& output_;
  Monitor& monitor_;
  const FailedDecoders failed_;
  DamageCheck damage_;
  DecoderStartup startup_;
  DecodePipeline pipeline_;
  std::optional<RtpReceiver> receiver_;
  std::optional<RtspSession> session_;
  GstElement* parser_ = nullptr;
  GstSegment segment_{};
  std::optional<ConnectionEnd> ending_;
  std::atomic<bool> has_frames_{false};
  std::atomic<bool> has_video_{false};
  std::atomic<bool> is_refused_{false};
  std::atomic<int> frames_since_output_{0};
  std::atomic<std::int64_t> frames_in_backlog_{0};
  std::atomic<std::int64_t> frames_in_decoder_{0};
  std::atomic<GstElement*> decoder_{nullptr};
  std::atomic<GstElement*> backlog_{nullptr};
  std::atomic<std::thread::id> trying_decoders_;
  std::atomic<Clock::time_point> last_packet_{Clock::now()};
  std::atomic<Clock::time_point> last_frame_{Clock::now()};
  std::mutex building_;  // A streaming thread holds it while it adds elements. Lock it before the monitor.
  bool is_closing_ = false;
};

}  // namespace gsttorch::camera
