// The sockets to a camera. They carry RTSP messages, and RTP packets either interleaved or over UDP.
#pragma once

#include <gst/rtsp/gstrtspconnection.h>

#include "gst/camera/connection_end.hpp"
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

// Returns an empty string if the header is missing.
std::string header_of(const GstRTSPMessage* message, GstRTSPHeaderField field, int index = 0);
int status_of(const GstRTSPMessage* response);

// The camera has closed the connection.
struct ConnectionClosed : ConnectionError {
  ConnectionClosed() : ConnectionError(ConnectionEnd::Kind::ended, "The camera closed the connection.") {}
};

// One thread uses it, but any may call cancel() and abort(). Its methods throw ConnectionError.
class RtspChannel {
 public:
  enum class Wait : std::uint8_t { until_cancelled, until_aborted };

  RtspChannel(const SourceConfig& config, RtpReceiver& receiver);
  ~RtspChannel();
  RtspChannel(const RtspChannel&) = delete;
  RtspChannel& operator=(const RtspChannel&) = delete;

  // Replaces any connection. The camera's certificate is checked before anything is sent.
  void connect(const Address& address);
  GstElement* element() const { return config_.element; }
  bool is_open() const { return is_open_; }
  // Whether the camera has answered anything on this connection.
  bool has_answered() const { return has_answered_; }

  // Returns the Transport header for a SETUP request, without its profile.
  std::string offer_transport(bool is_udp);
  // Takes the response's Transport header. Returns whether that transport is supported.
  bool adopt_transport(const std::string& header);
  bool is_udp() const { return udp_.has_value(); }

  // Returns null if no response has come by the deadline. This and idle() forward packets while they wait.
  RtspMessage exchange(GstRTSPMessage* request, Clock::time_point deadline, Wait wait);
  void idle(Clock::time_point deadline, Wait wait);

  // Waits without reading.
  void pause(std::chrono::milliseconds time);

  // Interrupts connect() and the waits that are `until_cancelled`. The connection can still carry a TEARDOWN.
  void cancel();
  // Shuts the socket down, which interrupts everything.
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
  gint64 io_timeout() const;

  const SourceConfig& config_;
  RtpReceiver& receiver_;
  GioPtr<GCancellable> cancelled_;
  GPollFD cancellation_{};
  std::mutex mutex_;  // Hold it to change or interrupt the next two members.
  std::unique_ptr<GstRTSPConnection, RtspFree> connection_;
  GioPtr<GSocket> socket_;  // It is null until connected.
  std::optional<UdpPorts> udp_;
  int rtp_channel_ = 0;
  int rtcp_channel_ = 1;
  int requests_ = 0;
  int last_abandoned_ = -1;  // This is a CSeq number.
  bool is_open_ = false;
  bool is_encrypted_ = false;
  bool has_answered_ = false;
  bool has_packets_ = false;
};

}  // namespace gsttorch::camera
