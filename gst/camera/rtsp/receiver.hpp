// Puts a camera's RTP packets in order and on the running time, with an rtpbin in the connection's pipeline.
#pragma once

#include <gst/sdp/gstsdpmessage.h>

#include <atomic>
#include <functional>
#include <map>
#include <vector>

#include "gst/base/owned.hpp"
#include "gst/camera/monitor.hpp"
#include "gst/camera/rtsp/rtp_clock.hpp"

namespace gsttorch::camera {

// Its methods are for the session's thread. It must last until the pipeline has stopped.
class RtpReceiver {
 public:
  // `on_stream` gets the pad of the packets once they flow, in a streaming thread. It must not throw.
  RtpReceiver(GstBin* bin, std::chrono::milliseconds latency, std::function<void(GstPad*)> on_stream);
  ~RtpReceiver();
  RtpReceiver(const RtpReceiver&) = delete;
  RtpReceiver& operator=(const RtpReceiver&) = delete;

  // Tells whether any of the track's formats is described well enough to be read.
  bool describe(const GstSDPMessage* description, const GstSDPMedia* track);
  // Packets are held until now, since a camera may send some before it has answered PLAY.
  void start();
  // RTP or RTCP. Throws a Failure once the stream is over.
  void take(BufferPtr packet);
  // Lets what has come play out. Tells whether an EOS will follow it.
  bool drain();
  // An RTCP report for the camera, if one is due.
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
  std::map<guint, CapsPtr> formats_;  // By payload type. Fixed from the start on.
  std::vector<BufferPtr> held_;
  bool has_started_ = false;
  std::atomic<bool> has_stream_{false};
  std::atomic<guint32> sender_{0};  // The SSRC of the video.
  std::atomic<bool> has_said_goodbye_{false};
  std::optional<RtpClock> clock_;  // For the jitter buffer's thread.
  std::string encoding_;           // The same.
  std::mutex mutex_;
  std::vector<guint8> report_;  // Under the mutex.
};

}  // namespace gsttorch::camera
