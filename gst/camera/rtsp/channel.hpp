// The sockets to a camera: RTSP messages, and the packets that come between them or beside them.
#pragma once

#include <gst/rtsp/gstrtspconnection.h>

#include "gst/camera/outcome.hpp"
#include "gst/camera/rtsp/receiver.hpp"
#include "gst/camera/rtsp/udp_ports.hpp"
#include "gst/camera/settings.hpp"

namespace gsttorch::camera {

struct RtspFree {
  void operator()(GstRTSPMessage* message) const { gst_rtsp_message_free(message); }
  void operator()(GstRTSPConnection* connection) const { gst_rtsp_connection_free(connection); }
  void operator()(GstRTSPTransport* transport) const { gst_rtsp_transport_free(transport); }
};

using RtspMessage = std::unique_ptr<GstRTSPMessage, RtspFree>;

// Empty if there is none.
std::string header_of(const GstRTSPMessage* message, GstRTSPHeaderField field, int index = 0);
int status_of(const GstRTSPMessage* response);

// The camera has closed the connection.
struct HangUp : Failure {
  HangUp() : Failure(Outcome::Kind::ended, "The camera closed the connection.") {}
};

// For one thread, but for cancel() and abort(). What goes wrong is thrown as a Failure.
class RtspChannel {
 public:
  enum class Wait : std::uint8_t { until_cancelled, until_aborted };

  RtspChannel(const Source& source, RtpReceiver& receiver);
  ~RtspChannel();
  RtspChannel(const RtspChannel&) = delete;
  RtspChannel& operator=(const RtspChannel&) = delete;

  // Replaces any connection. The camera's certificate is checked before anything is sent.
  void connect(const Address& address);
  bool is_open() const { return is_open_; }
  // Whether the camera has answered anything on this connection.
  bool has_answered() const { return has_answered_; }

  // The Transport header of a SETUP request, less its profile.
  std::string offer_transport(bool is_udp);
  // That of the response. Tells whether the video will come in a way that is read here.
  bool adopt_transport(const std::string& header);
  bool is_udp() const { return udp_.has_value(); }

  // Null if no response has come by the deadline. Both pass on packets while they wait.
  RtspMessage exchange(GstRTSPMessage* request, Clock::time_point deadline, Wait wait);
  void idle(Clock::time_point deadline, Wait wait);

  // Waits without reading.
  void pause(std::chrono::milliseconds time);

  // Ends connecting and the waits that allow it, and leaves the connection fit for a last request.
  void cancel();
  // Ends everything.
  void abort();

 private:
  void send(GstRTSPMessage* message);
  void send_report();
  RtspMessage next_response(Clock::time_point deadline, Wait wait);
  bool await_message(Clock::time_point deadline, Wait wait);
  bool skip_line_break();
  void take_datagrams(std::size_t which);
  void take_interleaved(GstRTSPMessage* data);
  void check(GstRTSPResult result);
  gint64 patience() const;

  const Source& source_;
  RtpReceiver& receiver_;
  GioPtr<GCancellable> cancelled_;
  GPollFD cancellation_{};
  std::mutex mutex_;  // Held to change or interrupt the next two.
  std::unique_ptr<GstRTSPConnection, RtspFree> connection_;
  GioPtr<GSocket> socket_;  // Once connected.
  std::optional<UdpPorts> udp_;
  int rtp_channel_ = 0;
  int rtcp_channel_ = 1;
  int requests_ = 0;
  int last_abandoned_ = -1;  // The number of a request.
  bool is_open_ = false;
  bool is_encrypted_ = false;
  bool has_answered_ = false;
  bool has_packets_ = false;
};

}  // namespace gsttorch::camera
