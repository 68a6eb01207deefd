#include "gst/camera/rtsp/description.hpp"

#include <algorithm>

#include "engine/core/text.hpp"

namespace gsttorch::camera {
namespace {

using Sdp = std::unique_ptr<GstSDPMessage, decltype(&gst_sdp_message_free)>;

Sdp sdp_in(const GstRTSPMessage* response) {
  GstSDPMessage* made = nullptr;
  gst_sdp_message_new(&made);
  guint8* body = nullptr;
  guint size = 0;
  gst_rtsp_message_get_body(response, &body, &size);
  if (body != nullptr && size > 0) gst_sdp_message_parse_buffer(body, size, made);
  return {made, gst_sdp_message_free};
}

std::string sdp_text(const gchar* value) {
  return value != nullptr ? std::string(trim(value)) : "";
}

const GstSDPMedia* choose_track(const GstSDPMessage* sdp, RtpReceiver& receiver) {
  // Tracks with another profile are the last resort, since a server may still send them as plain RTP.
  for (const bool is_plain : {true, false}) {
    for (guint index = 0; index < gst_sdp_message_medias_len(sdp); ++index) {
      const GstSDPMedia* media = gst_sdp_message_get_media(sdp, index);
      if (sdp_text(gst_sdp_media_get_media(media)) == "video" &&
          mentions(sdp_text(gst_sdp_media_get_proto(media)), "RTP/AVP") == is_plain && receiver.describe(sdp, media)) {
        return media;
      }
    }
  }
  return nullptr;
}

// Returns the base URI that the camera states, and then the URI that it has answered to.
std::vector<std::string> stream_uris(const GstRTSPMessage* response, const GstSDPMessage* sdp,
                                     const std::string& asked) {
  const std::string whole = sdp_text(gst_sdp_message_get_attribute_val(sdp, "control"));
  if (mentions(whole, "://")) return {whole, asked};
  for (const GstRTSPHeaderField field : {GST_RTSP_HDR_CONTENT_BASE, GST_RTSP_HDR_CONTENT_LOCATION}) {
    const std::string base = header_of(response, field);
    if (mentions(base, "://")) return {base, asked};
    if (base.starts_with('/')) return {resolved(asked, base), asked};
  }
  return {asked};
}

// Plays from where the camera says that the stream begins, which may be "now".
std::string play_range(const GstSDPMessage* sdp) {
  constexpr std::string_view kUnit = "npt=";
  const std::string range = sdp_text(gst_sdp_message_get_attribute_val(sdp, "range"));
  const std::size_t dash = range.find('-');
  const bool has_start = range.starts_with(kUnit) && dash != std::string::npos && dash > kUnit.size();
  return has_start ? range.substr(0, dash + 1) : "npt=0-";
}

}  // namespace

std::optional<Description> read_description(const GstRTSPMessage* response, const std::string& asked,
                                            RtpReceiver& receiver) {
  const Sdp sdp = sdp_in(response);
  const GstSDPMedia* track = choose_track(sdp.get(), receiver);
  if (track == nullptr) return std::nullopt;
  Description description{.profile = sdp_text(gst_sdp_media_get_proto(track)) == "RTP/AVPF" ? "RTP/AVPF" : "RTP/AVP",
                          .range = play_range(sdp.get())};
  const std::string control = sdp_text(gst_sdp_media_get_attribute_val(track, "control"));
  for (const std::string& stream : stream_uris(response, sdp.get(), asked)) {
    for (const std::string& uri : control_uris(stream, control)) {
      if (std::ranges::count(description.uris, uri, &Description::Uris::track) == 0) {
        description.uris.push_back({stream, uri});
      }
    }
  }
  return description;
}

}  // namespace gsttorch::camera
