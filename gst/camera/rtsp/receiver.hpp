// Reorders and timestamps a camera's RTP packets, with an rtpbin in the connection's pipeline.
#pragma once

#include <gst/sdp/gstsdpmessage.h>

#include <atomic>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "gst/base/owned.hpp"
#include "gst/camera/clock.hpp"
#include "gst/camera/rtsp/rtp_clock.hpp"

namespace gsttorch::camera {

// Only the session's thread may call its methods. It must exist until the pipeline has stopped.
class RtpReceiver {
 public:
  // `on_stream` gets the pad of the packets once they flow, in a streaming thread. It must not throw.
  RtpReceiver(GstBin* bin, std::chrono::milliseconds latency, std::function<void(GstPad*)> on_stream);
  ~RtpReceiver();
  RtpReceiver(const RtpReceiver&) = delete;
  RtpReceiver& operator=(const RtpReceiver&) = delete;

  // Returns whether any of the track's formats is described well enough to be read.
  bool describe(const GstSDPMessage* description, const GstSDPMedia* track);
  // Packets are held until now, since a camera may send some before it has answered PLAY.
  void start();
  // Takes an RTP or RTCP packet. Throws a ConnectionError once the stream is over.
  void take(BufferPtr packet);
  // Lets the packets received so far play out. Returns whether an EOS will follow them.
  bool drain();
  // Returns an RTCP report for the camera, if one is due.
  std::vector<guint8> take_report();

 private:
  friend struct ReceiverCallbacks;

  void push(BufferPtr packet);
  void note_sender(GstBuffer* packet);
  void add_stream(GstPad* pad);
  void stamp(GstPadProbeInfo* info);

  GstElement* rtpbin_;
  Time latency_;
  std::function<void(GstPad*)> on_stream_;
  ObjectPtr<GstPad> rtp_;  // These three belong to no element.
  ObjectPtr<GstPad> rtcp_;
  ObjectPtr<GstPad> reports_;
  std::map<guint, CapsPtr> formats_;  // The key is the payload type. It does not change after start().
  std::vector<BufferPtr> held_;
  bool has_started_ = false;
  std::atomic<bool> has_stream_{false};
  std::atomic<guint32> sender_{0};  // The SSRC of the video.
  std::atomic<bool> has_received_bye_{false};
  std::optional<RtpClock> clock_;  // Only the jitter buffer's thread uses this and the next.
  std::string encoding_;
  std::mutex mutex_;
  std::vector<guint8> report_;  // The mutex guards it.
};

}  // namespace gsttorch::camera
