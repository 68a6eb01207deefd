#include "gst/camera/rtsp/receiver.hpp"

#include <gst/rtp/gstrtpbuffer.h>

#include <utility>

#include "engine/core/text.hpp"
#include "gst/base/messages.hpp"
#include "gst/base/source/decode_pipeline.hpp"
#include "gst/camera/connection_end.hpp"

namespace gsttorch::camera {
namespace {

constexpr std::size_t kMaxHeldPackets = 4096;

ObjectPtr<GstPad> parentless_pad(GstPadDirection direction) {
  return ObjectPtr<GstPad>(GST_PAD(gst_object_ref_sink(gst_pad_new(nullptr, direction))));
}

void attach(GstPad* pad, GstElement* rtpbin, const char* name) {
  const ObjectPtr<GstPad> peer(gst_element_request_pad_simple(rtpbin, name));
  const bool is_source = GST_PAD_IS_SRC(pad);
  gst_pad_link_full(is_source ? pad : peer.get(), is_source ? peer.get() : pad, GST_PAD_LINK_CHECK_NOTHING);
  gst_pad_set_active(pad, TRUE);
}

void begin_packets(GstPad* pad, const char* id, GstCaps* caps) {
  GstSegment segment;
  gst_segment_init(&segment, GST_FORMAT_TIME);
  GstEvent* start = gst_event_new_stream_start(id);
  gst_event_set_group_id(start, gst_util_group_id_next());
  for (GstEvent* event : {start, gst_event_new_caps(caps), gst_event_new_segment(&segment)}) {
    gst_pad_push_event(pad, event);
  }
}

// The packet's type decides, as in RFC 5761, since some cameras mix the channels up.
bool is_rtcp(GstBuffer* packet) {
  guint8 type = 0;
  return gst_buffer_extract(packet, 1, &type, 1) == 1 && type >= 200 && type <= 207;
}

bool is_parameter_set(GstRTPBuffer& packet, const std::string& encoding) {
  if (gst_rtp_buffer_get_payload_len(&packet) == 0) return false;
  const guint first = *static_cast<const guint8*>(gst_rtp_buffer_get_payload(&packet));
  if (encoding == "H264") return (first & 0x1FU) == 7 || (first & 0x1FU) == 8;
  return encoding == "H265" && first >> 1U >= 32 && first >> 1U <= 34;
}

}  // namespace

struct ReceiverCallbacks {
  static GstCaps* format(GstElement* /*rtpbin*/, guint /*session*/, guint payload_type, gpointer data) {
    const auto& formats = static_cast<RtpReceiver*>(data)->formats_;
    const auto found = formats.find(payload_type);
    return found != formats.end() ? gst_caps_ref(found->second.get()) : nullptr;
  }

  static void pad_added(GstElement* /*rtpbin*/, GstPad* pad, gpointer data) {
    static_cast<RtpReceiver*>(data)->add_stream(pad);
  }

  static void bye(GstElement* /*rtpbin*/, guint /*session*/, guint ssrc, gpointer data) {
    RtpReceiver& receiver = *static_cast<RtpReceiver*>(data);
    if (ssrc == receiver.sender_) receiver.has_received_bye_ = true;
  }

  static GstPadProbeReturn packet(GstPad* /*pad*/, GstPadProbeInfo* info, gpointer data) {
    static_cast<RtpReceiver*>(data)->stamp(info);
    return GST_PAD_PROBE_OK;
  }

  static GstFlowReturn report(GstPad* pad, GstObject* /*parent*/, GstBuffer* buffer) noexcept {
    const BufferPtr owned(buffer);
    RtpReceiver& receiver = *static_cast<RtpReceiver*>(pad->chaindata);
    const std::scoped_lock lock(receiver.mutex_);
    receiver.report_.resize(gst_buffer_get_size(buffer));
    gst_buffer_extract(buffer, 0, receiver.report_.data(), receiver.report_.size());
    return GST_FLOW_OK;
  }

  static gboolean event(GstPad* /*pad*/, GstObject* /*parent*/, GstEvent* event) {
    gst_event_unref(event);
    return TRUE;
  }

  static gboolean query(GstPad* pad, GstObject* parent, GstQuery* query) {
    if (GST_QUERY_TYPE(query) != GST_QUERY_LATENCY) return gst_pad_query_default(pad, parent, query);
    gst_query_set_latency(query, TRUE, 0, GST_CLOCK_TIME_NONE);
    return TRUE;
  }
};

RtpReceiver::RtpReceiver(GstBin* bin, std::chrono::milliseconds latency, std::function<void(GstPad*)> on_stream)
    : rtpbin_(add_element(bin, "rtpbin")),
      latency_(latency),
      on_stream_(std::move(on_stream)),
      rtp_(parentless_pad(GST_PAD_SRC)),
      rtcp_(parentless_pad(GST_PAD_SRC)),
      reports_(parentless_pad(GST_PAD_SINK)) {
  g_object_set(rtpbin_, "latency", static_cast<guint>(latency.count()), nullptr);
  for (GstPad* pad : {rtp_.get(), rtcp_.get(), reports_.get()}) {
    gst_pad_set_event_function(pad, ReceiverCallbacks::event);
    gst_pad_set_query_function(pad, ReceiverCallbacks::query);
  }
  gst_pad_set_chain_function_full(reports_.get(), ReceiverCallbacks::report, this, nullptr);
  attach(rtp_.get(), rtpbin_, "recv_rtp_sink_0");
  attach(rtcp_.get(), rtpbin_, "recv_rtcp_sink_0");
  attach(reports_.get(), rtpbin_, "send_rtcp_src_0");
  g_signal_connect(rtpbin_, "request-pt-map", G_CALLBACK(ReceiverCallbacks::format), this);
  g_signal_connect(rtpbin_, "pad-added", G_CALLBACK(ReceiverCallbacks::pad_added), this);
  g_signal_connect(rtpbin_, "on-bye-ssrc", G_CALLBACK(ReceiverCallbacks::bye), this);
}

RtpReceiver::~RtpReceiver() {
  for (GstPad* pad : {rtp_.get(), rtcp_.get(), reports_.get()}) gst_pad_set_active(pad, FALSE);
}

bool RtpReceiver::describe(const GstSDPMessage* description, const GstSDPMedia* track) {
  formats_.clear();
  held_.clear();
  for (guint index = 0; index < gst_sdp_media_formats_len(track); ++index) {
    constexpr int kHighestType = 127;
    const std::optional<int> type = parse_natural(trim(gst_sdp_media_get_format(track, index)));
    CapsPtr caps(type && *type <= kHighestType ? gst_sdp_media_get_caps_from_media(track, *type) : nullptr);
    if (!type || !caps) continue;
    gst_sdp_message_attributes_to_caps(description, caps.get());
    gst_sdp_media_attributes_to_caps(track, caps.get());
    gst_structure_set_name(gst_caps_get_structure(caps.get(), 0), "application/x-rtp");
    formats_[*type] = std::move(caps);
  }
  return !formats_.empty();
}

void RtpReceiver::start() {
  begin_packets(rtp_.get(), "rtp", formats_.begin()->second.get());
  begin_packets(rtcp_.get(), "rtcp", CapsPtr(gst_caps_new_empty_simple("application/x-rtcp")).get());
  has_started_ = true;
  for (BufferPtr& packet : std::exchange(held_, {})) push(std::move(packet));
}

void RtpReceiver::take(BufferPtr packet) {
  // The jitter buffer reads the arrival time from the DTS, and then clears it. The offset carries it on to stamp().
  packet->dts = packet->offset = gst_element_get_current_running_time(rtpbin_);
  if (has_started_) {
    push(std::move(packet));
  } else if (held_.size() < kMaxHeldPackets) {
    held_.push_back(std::move(packet));
  }
}

void RtpReceiver::push(BufferPtr packet) {
  if (is_rtcp(packet.get())) {
    gst_pad_push(rtcp_.get(), packet.release());
    if (has_received_bye_) throw ConnectionError(ConnectionEnd::Kind::ended, "The stream ended.");
    return;
  }
  note_sender(packet.get());
  const GstFlowReturn flow = gst_pad_push(rtp_.get(), packet.release());
  if (flow == GST_FLOW_OK || flow == GST_FLOW_FLUSHING) return;
  // The connection classifies this error, as it does for a file.
  if (flow != GST_FLOW_EOS) GST_ELEMENT_FLOW_ERROR(rtpbin_, flow);
  throw ConnectionError(ConnectionEnd::Kind::lost, "The stream ended.");
}

void RtpReceiver::note_sender(GstBuffer* packet) {
  GstRTPBuffer header{};  // NOLINT(bugprone-invalid-enum-default-initialization): mapping wants zeros.
  if (gst_rtp_buffer_map(packet, GST_MAP_READ, &header) == FALSE) return;
  if (formats_.contains(gst_rtp_buffer_get_payload_type(&header))) sender_ = gst_rtp_buffer_get_ssrc(&header);
  gst_rtp_buffer_unmap(&header);
}

bool RtpReceiver::drain() {
  return has_stream_ && gst_pad_push_event(rtp_.get(), gst_event_new_eos()) != FALSE;
}

std::vector<guint8> RtpReceiver::take_report() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(report_, {});
}

// A second stream stays unlinked, which ends the connection.
void RtpReceiver::add_stream(GstPad* pad) {
  if (has_stream_.exchange(true)) return;
  const CapsPtr caps(gst_pad_get_current_caps(pad));
  int ticks_per_second = 90'000;
  if (caps) {
    const GstStructure* format = gst_caps_get_structure(caps.get(), 0);
    gst_structure_get_int(format, "clock-rate", &ticks_per_second);
    if (const gchar* name = gst_structure_get_string(format, "encoding-name")) encoding_ = name;
  }
  clock_.emplace(ticks_per_second, latency_);
  gst_pad_add_probe(pad, GST_PAD_PROBE_TYPE_BUFFER, ReceiverCallbacks::packet, this, nullptr);
  on_stream_(pad);
}

void RtpReceiver::stamp(GstPadProbeInfo* info) {
  GstBuffer* packet = gst_buffer_make_writable(GST_PAD_PROBE_INFO_BUFFER(info));
  info->data = packet;
  GstRTPBuffer header{};  // NOLINT(bugprone-invalid-enum-default-initialization): mapping wants zeros.
  if (!clock_ || gst_rtp_buffer_map(packet, GST_MAP_READ, &header) == FALSE) return;
  const guint32 ticks = gst_rtp_buffer_get_timestamp(&header);
  const bool is_marked = gst_rtp_buffer_get_marker(&header) != FALSE;
  // Some cameras mark each parameter set as the end of a frame, and the parser would take it for a broken one.
  const bool ends_frame = is_marked && !is_parameter_set(header, encoding_);
  gst_rtp_buffer_unmap(&header);
  if (is_marked && !ends_frame && gst_rtp_buffer_map(packet, GST_MAP_READWRITE, &header) != FALSE) {
    gst_rtp_buffer_set_marker(&header, FALSE);
    gst_rtp_buffer_unmap(&header);
  }
  const Time arrival(std::exchange(packet->offset, GST_BUFFER_OFFSET_NONE));
  packet->pts = std::max(clock_->timestamp_for(ticks, ends_frame, arrival), Time{}).count();
  packet->dts = GST_CLOCK_TIME_NONE;
}

}  // namespace gsttorch::camera
