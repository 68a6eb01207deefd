// One attempt to read the source: an RTSP session into rtpbin ! parsebin ! queue ! decoder, or filesrc ! parsebin !
// decoder.
#pragma once

#include <thread>

#include "gst/camera/damage.hpp"
#include "gst/camera/decoder_start.hpp"
#include "gst/camera/decoders.hpp"
#include "gst/camera/outcome.hpp"
#include "gst/camera/outlet.hpp"
#include "gst/camera/rtsp/session.hpp"

namespace gsttorch::camera {

// Its elements are in a pipeline of their own, not children of the element. So their errors and changes of state
// touch nothing else.
class Connection {
 public:
  Connection(const Source& source, Outlet& outlet, Monitor& monitor, FailedDecoders failed);
  // Waits for a frame that is on its way downstream.
  ~Connection();
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  void open();
  // Plays a file that has ended again, with the same decoder. Tells whether it could.
  bool rewind();
  // Only the first outcome counts.
  void finish(Outcome outcome);

  // These two are read under the monitor. Both start afresh at a rewind.
  const std::optional<Outcome>& outcome() const { return outcome_; }
  bool has_frames() const { return has_frames_; }

  bool has_video() const { return has_video_; }
  // Null until there is one.
  GstElement* decoder() const { return decoder_; }
  // The coded frames that the decoder has taken since it last gave a picture.
  int unanswered_frames() const { return unanswered_frames_; }
  const DamageCheck& damage() const { return damage_; }
  // Or when it last waited to log in, if that is later.
  Clock::time_point last_packet() const;
  // The present while frames wait for the decoder, so that a blocked downstream is not blamed on the camera.
  Clock::time_point last_frame() const;

 private:
  friend struct ConnectionCallbacks;

  GstBin* bin() const { return GST_BIN(pipeline_.get()); }
  void open_camera();
  void open_file();
  void count_leftovers();
  void parse(GstPad* packets);
  void decode(GstPad* coded);
  bool admits_to_hardware(GstPadProbeInfo* input);
  void handle_message(GstMessage* message);
  void share_context(GstMessage* message);
  void handle_caps(EventPtr event);
  void handle_event(EventPtr event);
  GstFlowReturn handle_frame(BufferPtr frame);
  void adopt_latency();

  const Source& source_;
  Outlet& outlet_;
  Monitor& monitor_;
  const FailedDecoders failed_;
  DamageCheck damage_;
  DecoderStart start_;
  ObjectPtr<GstPad> output_;  // The decoder's peer, which belongs to no element.
  ObjectPtr<GstElement> pipeline_;
  std::optional<RtpReceiver> receiver_;
  std::optional<RtspSession> session_;
  GstElement* parser_ = nullptr;
  GstSegment segment_{};
  std::optional<Outcome> outcome_;
  std::atomic<bool> has_frames_{false};
  std::atomic<bool> has_video_{false};
  std::atomic<bool> is_refused_{false};
  std::atomic<int> unanswered_frames_{0};
  std::atomic<std::int64_t> frames_in_backlog_{0};
  std::atomic<std::int64_t> frames_in_decoder_{0};
  std::atomic<GstElement*> decoder_{nullptr};
  std::atomic<GstElement*> backlog_{nullptr};
  std::atomic<std::thread::id> trying_decoders_;
  std::atomic<Clock::time_point> last_packet_{Clock::now()};
  std::atomic<Clock::time_point> last_frame_{Clock::now()};
  std::mutex building_;  // Held while a streaming thread adds elements. Taken before the monitor.
  bool is_closing_ = false;
};

}  // namespace gsttorch::camera
