#include "gst/camera/rtsp/channel.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <utility>

#include "engine/core/text.hpp"
#include "gst/base/log.hpp"

namespace gsttorch::camera {
namespace {

constexpr guint kMaxBody = 1 << 20;

RtspMessage empty_message() {
  GstRTSPMessage* message = nullptr;
  gst_rtsp_message_new(&message);
  return RtspMessage(message);
}

[[noreturn]] void throw_cancellation() {
  throw ConnectionError(ConnectionEnd::Kind::lost, "The connection was closed.");
}

}  // namespace

std::string header_of(const GstRTSPMessage* message, GstRTSPHeaderField field, int index) {
  gchar* value = nullptr;
  return gst_rtsp_message_get_header(message, field, &value, index) == GST_RTSP_OK ? value : "";
}

int status_of(const GstRTSPMessage* response) {
  return response->type_data.response.code;
}

RtspChannel::RtspChannel(const SourceConfig& config, RtpReceiver& receiver)
    : config_(config), receiver_(receiver), cancelled_(g_cancellable_new()) {
  g_cancellable_make_pollfd(cancelled_.get(), &cancellation_);
}

RtspChannel::~RtspChannel() {
  g_cancellable_release_fd(cancelled_.get());
}

// The supervisor detects a silent camera, so this timeout must be longer than its own.
gint64 RtspChannel::io_timeout() const {
  return std::chrono::microseconds(2 * config_.timeout).count();
}

void RtspChannel::connect(const Address& address) {
  is_open_ = has_answered_ = has_packets_ = false;
  is_encrypted_ = address.is_encrypted();
  if (is_encrypted_) udp_.reset();  // Ports may be left from before a redirect.
  // The whole URI is redacted, since a password with an unescaped slash may have been taken for the port.
  ElementLog(element()).info("Connecting to ", redact(address.text()));
  requests_ = 0;
  last_abandoned_ = -1;
  if (is_encrypted_) CertificateVerifier::require_tls();
  GstRTSPConnection* made = nullptr;
  gst_rtsp_connection_create(address.url(), &made);
  {
    std::unique_ptr<GstRTSPConnection, RtspFree> other(made);
    const std::scoped_lock lock(mutex_);
    if (g_cancellable_is_cancelled(cancelled_.get()) != FALSE) throw_cancellation();
    connection_.swap(other);
    socket_.reset();
  }
  gst_rtsp_connection_set_content_length_limit(made, kMaxBody);
  // The handshake accepts any certificate, so that the check below sees them all and can name the fingerprint.
  gst_rtsp_connection_set_accept_certificate_func(
      made, [](GTlsConnection*, GTlsCertificate*, GTlsCertificateFlags, gpointer) -> gboolean { return TRUE; }, nullptr,
      nullptr);
  std::optional<HandshakeWatch> handshake;
  if (is_encrypted_) handshake.emplace();
  if (gst_rtsp_connection_connect_usec(made, io_timeout()) != GST_RTSP_OK) {
    throw ConnectionError(ConnectionEnd::Kind::lost, is_encrypted_
                                                         ? "The camera cannot be reached, or has no TLS on that port."
                                                         : "The camera cannot be reached.");
  }
  if (handshake) config_.verifier.check(handshake->certificate(), address.host());
  const std::scoped_lock lock(mutex_);
  socket_.reset(G_SOCKET(g_object_ref(gst_rtsp_connection_get_read_socket(made))));
  is_open_ = true;
}

std::string RtspChannel::offer_transport(bool is_udp) {
  udp_.reset();
  if (!is_udp) return "/TCP;unicast;interleaved=0-1";
  const UdpPorts& ports = udp_.emplace(socket_.get());
  return concat(";unicast;client_port=", ports.port(UdpPorts::kRtp), '-', ports.port(UdpPorts::kRtcp));
}

bool RtspChannel::adopt_transport(const std::string& header) {
  GstRTSPTransport* made = nullptr;
  gst_rtsp_transport_new(&made);
  const std::unique_ptr<GstRTSPTransport, RtspFree> transport(made);
  // If the header cannot be parsed, the camera is assumed to accept our transport.
  if (gst_rtsp_transport_parse(header.c_str(), made) != GST_RTSP_OK) return true;
  const auto second_of = [](const GstRTSPRange& pair) { return pair.max >= 0 ? pair.max : pair.min + 1; };
  if (udp_ && made->lower_transport != GST_RTSP_LOWER_TRANS_TCP) {
    udp_->set_server_ports(made->server_port.min, second_of(made->server_port));
    return true;
  }
  udp_.reset();  // Some cameras choose TCP, whatever they are asked for.
  if (made->interleaved.min >= 0) {
    rtp_channel_ = made->interleaved.min;
    rtcp_channel_ = second_of(made->interleaved);
  }
  return made->lower_transport == GST_RTSP_LOWER_TRANS_TCP || made->interleaved.min >= 0;
}

RtspMessage RtspChannel::exchange(GstRTSPMessage* request, Clock::time_point deadline, Wait wait) {
  // Any request before this one is either answered or given up.
  const int given_up = std::exchange(last_abandoned_, ++requests_);
  send(request);
  while (RtspMessage response = next_response(deadline, wait)) {
    // Some cameras get CSeq wrong, so a response is skipped only if it is known to be late.
    if (parse_natural(header_of(response.get(), GST_RTSP_HDR_CSEQ)).value_or(requests_) <= given_up) continue;
    last_abandoned_ = given_up;
    has_answered_ = true;
    return response;
  }
  return nullptr;
}

void RtspChannel::idle(Clock::time_point deadline, Wait wait) {
  while (next_response(deadline, wait)) {
  }
}

void RtspChannel::pause(std::chrono::milliseconds time) {
  if (g_poll(&cancellation_, 1, static_cast<gint>(time.count())) > 0) throw_cancellation();
}

void RtspChannel::cancel() {
  const std::scoped_lock lock(mutex_);
  g_cancellable_cancel(cancelled_.get());
  if (connection_ && !socket_) gst_rtsp_connection_flush(connection_.get(), TRUE);
}

// GStreamer cannot interrupt a partly transferred message, but shutting the socket down does.
void RtspChannel::abort() {
  const std::scoped_lock lock(mutex_);
  if (socket_) ::shutdown(g_socket_get_fd(socket_.get()), SHUT_RDWR);
}

void RtspChannel::check(GstRTSPResult result) {
  if (result == GST_RTSP_OK) return;
  is_open_ = false;
  if (result == GST_RTSP_EPARSE || result == GST_RTSP_ENOMEM) {
    throw ConnectionError(ConnectionEnd::Kind::lost,
                          "What the camera sends is not RTSP. Check the port, and whether it needs rtsps://.");
  }
  if (result == GST_RTSP_ETIMEOUT) throw ConnectionError(ConnectionEnd::Kind::lost, "The camera does not answer.");
  throw ConnectionClosed();
}

void RtspChannel::send(GstRTSPMessage* message) {
  check(gst_rtsp_connection_send_usec(connection_.get(), message, io_timeout()));
}

void RtspChannel::send_report() {
  const std::vector<guint8> report = receiver_.take_report();
  if (report.empty()) return;
  if (udp_) {
    udp_->send(UdpPorts::kRtcp, report.data(), report.size());
    return;
  }
  const RtspMessage data = empty_message();
  gst_rtsp_message_init_data(data.get(), static_cast<guint8>(rtcp_channel_));
  gst_rtsp_message_set_body(data.get(), report.data(), static_cast<guint>(report.size()));
  // A camera that has hung up may have sent frames that are still to be read.
  gst_rtsp_connection_send_usec(connection_.get(), data.get(), io_timeout());
}

RtspMessage RtspChannel::next_response(Clock::time_point deadline, Wait wait) {
  while (Clock::now() < deadline) {
    if (wait == Wait::until_cancelled && g_cancellable_is_cancelled(cancelled_.get()) != FALSE) throw_cancellation();
    send_report();
    if (!await_message(deadline, wait)) continue;
    RtspMessage message = empty_message();
    check(gst_rtsp_connection_receive_usec(connection_.get(), message.get(), io_timeout()));
    if (message->type == GST_RTSP_MESSAGE_RESPONSE) return message;
    if (message->type == GST_RTSP_MESSAGE_DATA) {
      take_interleaved(message.get());
    } else {
      // A camera sends a request only to see whether the client is still there.
      const RtspMessage reply = empty_message();
      gst_rtsp_message_init_response(reply.get(), GST_RTSP_STS_OK, "OK", message.get());
      send(reply.get());
    }
  }
  return nullptr;
}

// Returns whether a message is ready. The read itself cannot use the deadline, since it would lose half a message.
bool RtspChannel::await_message(Clock::time_point deadline, Wait wait) {
  // The socket does not show what TLS has already decrypted. The next packet is never far off.
  if (is_encrypted_ && has_packets_) return true;
  constexpr int kNone = -1;
  std::array<GPollFD, 4> watched{{{udp_ ? udp_->descriptor(UdpPorts::kRtp) : kNone, G_IO_IN, 0},
                                  {udp_ ? udp_->descriptor(UdpPorts::kRtcp) : kNone, G_IO_IN, 0},
                                  {wait == Wait::until_cancelled ? cancellation_.fd : kNone, G_IO_IN, 0},
                                  {is_open_ ? g_socket_get_fd(socket_.get()) : kNone, G_IO_IN, 0}}};
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count();
  g_poll(watched.data(), watched.size(), static_cast<gint>(std::clamp<std::int64_t>(left, 0, 1000)));
  for (const std::size_t which : {UdpPorts::kRtp, UdpPorts::kRtcp}) {
    if (watched.at(which).revents != 0) take_datagrams(which);
  }
  return watched.back().revents != 0 && !(udp_ && skip_line_break());
}

// Some cameras send a line break after a message. A read would then block for the next message, and leave the datagrams
// unread.
bool RtspChannel::skip_line_break() {
  const int descriptor = g_socket_get_fd(socket_.get());
  char next = 0;
  return ::recv(descriptor, &next, 1, MSG_PEEK | MSG_DONTWAIT) == 1 && (next == '\r' || next == '\n') &&
         ::recv(descriptor, &next, 1, MSG_DONTWAIT) == 1;
}

void RtspChannel::take_datagrams(std::size_t which) {
  constexpr int kMaxPerCall = 256;
  for (int taken = 0; udp_ && taken < kMaxPerCall; ++taken) {
    BufferPtr packet = udp_->receive(which);
    if (!packet) return;
    receiver_.take(std::move(packet));
  }
}

void RtspChannel::take_interleaved(GstRTSPMessage* data) {
  has_packets_ = true;
  const int channel = data->type_data.data.channel;
  if (channel != rtp_channel_ && channel != rtcp_channel_) return;
  guint8* bytes = nullptr;
  guint size = 0;
  gst_rtsp_message_steal_body(data, &bytes, &size);
  // GStreamer has appended a zero byte.
  receiver_.take(BufferPtr(gst_buffer_new_wrapped_full(kPlainMemory, bytes, size, 0, size - 1, bytes, g_free)));
}

}  // namespace gsttorch::camera
