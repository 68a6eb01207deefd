// torchav1dec decodes AV1 with dav1d, for GStreamer builds that have no AV1 decoder, such as conda-forge's.
#include <cerrno>
#include <optional>
#include <utility>

#include "engine/core/view.hpp"
#include "gst/av1/output_format.hpp"
#include "gst/base/liveness.hpp"
#include "gst/base/log.hpp"
#include "gst/elements.hpp"

namespace gsttorch::av1 {
namespace {

using StatePtr = std::unique_ptr<GstVideoCodecState, decltype(&gst_video_codec_state_unref)>;

// The decoder's state from a start to a stop. The base class holds its stream lock around each call. No exception is
// thrown here.
class Decoding {
 public:
  explicit Decoding(GstVideoDecoder* self) : self_(self) {}
  ~Decoding() { dav1d_close(&context_); }
  Decoding(const Decoding&) = delete;
  Decoding& operator=(const Decoding&) = delete;

  bool set_format(GstVideoCodecState* input) {
    drain();
    input_.reset(gst_video_codec_state_ref(input));
    format_.reset();
    if (context_ != nullptr) return true;
    Dav1dSettings settings;
    dav1d_default_settings(&settings);
    settings.all_layers = 0;  // One picture for each temporal unit.
    settings.frame_size_limit = kLargestFrameSide * kLargestFrameSide;
    settings.logger.callback = nullptr;
    // Decoding several frames at once is faster, but holds them back.
    if (is_live()) settings.max_frame_delay = 1;
    GST_CAT_INFO_OBJECT(log_category(GST_ELEMENT(self_)), self_, "Opening dav1d %s, with max_frame_delay=%d",
                        dav1d_version(), settings.max_frame_delay);
    return dav1d_open(&context_, &settings) == 0;
  }

  // Each coded frame is a temporal unit. They come in the order of their pictures.
  GstFlowReturn decode(GstVideoCodecFrame* frame) {
    Dav1dData data{};
    const gsize size = gst_buffer_get_size(frame->input_buffer);
    if (guint8* bytes = size > 0 && context_ != nullptr ? dav1d_data_create(&data, size) : nullptr) {
      gst_buffer_extract(frame->input_buffer, 0, bytes, size);
      data.m.offset = frame->system_frame_number;
    }
    gst_video_codec_frame_unref(frame);
    GstFlowReturn flow = GST_FLOW_OK;
    while (data.sz > 0 && flow == GST_FLOW_OK) {
      const int result = dav1d_send_data(context_, &data);
      if (result < 0 && result != DAV1D_ERR(EAGAIN)) {
        flow = note_damage();
        break;
      }
      flow = take_picture().value_or(GST_FLOW_OK);
    }
    dav1d_data_unref(&data);
    return flow;
  }

  // dav1d finishes every frame in flight when it is asked for a picture twice with no data between.
  GstFlowReturn drain() {
    for (int empty_answers = 0; context_ != nullptr && empty_answers < 2;) {
      const std::optional<GstFlowReturn> flow = take_picture();
      if (flow && *flow != GST_FLOW_OK) return *flow;
      empty_answers = flow ? 0 : empty_answers + 1;
    }
    return GST_FLOW_OK;
  }

  void flush() const {
    if (context_ != nullptr) dav1d_flush(context_);
  }

 private:
  bool is_live() const { return query_liveness(self_->sinkpad).value_or(false); }

  // Returns nothing if no picture is ready.
  std::optional<GstFlowReturn> take_picture() {
    Dav1dPicture picture{};
    const int result = dav1d_get_picture(context_, &picture);
    if (result == DAV1D_ERR(EAGAIN)) return std::nullopt;
    if (result < 0) return note_damage();
    const GstFlowReturn flow = push(picture);
    dav1d_picture_unref(&picture);
    return flow;
  }

  // The base class marks the next picture as a discontinuity, and goes on unless max-errors is reached.
  GstFlowReturn note_damage() {
    constexpr std::int64_t kMaxFramesInFlight = 64;
    Dav1dDataProps failed{};
    dav1d_get_decode_error_data_props(context_, &failed);
    GST_CAT_DEBUG_OBJECT(log_category(GST_ELEMENT(self_)), self_, "Frame %" G_GINT64_FORMAT " is damaged",
                         failed.offset);
    release_frames_before(failed.offset - kMaxFramesInFlight);
    dav1d_data_props_unref(&failed);
    GstFlowReturn flow = GST_FLOW_OK;
    GST_VIDEO_DECODER_ERROR(self_, 1, STREAM, DECODE, ("The AV1 video is damaged."), (nullptr), flow);
    return flow;
  }

  void release_frames_before(std::int64_t number) const {
    while (GstVideoCodecFrame* oldest = gst_video_decoder_get_oldest_frame(self_)) {
      if (oldest->system_frame_number >= number) {
        gst_video_codec_frame_unref(oldest);
        return;
      }
      gst_video_decoder_release_frame(self_, oldest);
    }
  }

  GstFlowReturn push(const Dav1dPicture& picture) {
    release_frames_before(picture.m.offset);
    if (!follow_format(OutputFormat(picture))) {
      return GST_PAD_IS_FLUSHING(self_->srcpad) ? GST_FLOW_FLUSHING : GST_FLOW_NOT_NEGOTIATED;
    }
    GstVideoCodecFrame* frame = gst_video_decoder_get_frame(self_, static_cast<int>(picture.m.offset));
    if (frame == nullptr) return GST_FLOW_OK;
    const GstFlowReturn flow = gst_video_decoder_allocate_output_frame(self_, frame);
    GstVideoFrame mapped;
    if (flow != GST_FLOW_OK ||
        gst_video_frame_map(&mapped, &output_->info, frame->output_buffer, GST_MAP_WRITE) == FALSE) {
      gst_video_decoder_release_frame(self_, frame);
      return flow != GST_FLOW_OK ? flow : GST_FLOW_ERROR;
    }
    copy_picture(picture, mapped);
    gst_video_frame_unmap(&mapped);
    return gst_video_decoder_finish_frame(self_, frame);
  }

  bool follow_format(const OutputFormat& format) {
    if (format_ == format) return true;
    format_.reset();
    output_.reset(gst_video_decoder_set_output_state(self_, format.pixels, format.width, format.height, input_.get()));
    if (!output_) return false;
    format.describe_colours(output_->info);
    if (gst_video_decoder_negotiate(self_) == FALSE) return false;
    GST_CAT_INFO_OBJECT(log_category(GST_ELEMENT(self_)), self_, "Caps: %" GST_PTR_FORMAT, output_->caps);
    format_ = format;
    return true;
  }

  GstVideoDecoder* self_;
  Dav1dContext* context_ = nullptr;
  StatePtr input_{nullptr, gst_video_codec_state_unref};
  StatePtr output_{nullptr, gst_video_codec_state_unref};
  std::optional<OutputFormat> format_;
};

struct DecoderObject {
  GstVideoDecoder parent;
  Decoding* decoding;
};

Decoding*& decoding_of(GstVideoDecoder* self) {
  return reinterpret_cast<DecoderObject*>(self)->decoding;
}

void init_decoder_class(gpointer made, gpointer /*data*/) noexcept {
  GstVideoDecoderClass* type = GST_VIDEO_DECODER_CLASS(made);
  type->start = [](GstVideoDecoder* self) -> gboolean {
    decoding_of(self) = new (std::nothrow) Decoding(self);
    return decoding_of(self) != nullptr ? TRUE : FALSE;
  };
  type->stop = [](GstVideoDecoder* self) -> gboolean {
    delete std::exchange(decoding_of(self), nullptr);
    return TRUE;
  };
  type->set_format = [](GstVideoDecoder* self, GstVideoCodecState* input) -> gboolean {
    return decoding_of(self)->set_format(input) ? TRUE : FALSE;
  };
  type->handle_frame = [](GstVideoDecoder* self, GstVideoCodecFrame* frame) {
    return decoding_of(self)->decode(frame);
  };
  type->drain = type->finish = [](GstVideoDecoder* self) { return decoding_of(self)->drain(); };
  type->flush = [](GstVideoDecoder* self) -> gboolean {
    if (decoding_of(self) != nullptr) decoding_of(self)->flush();
    return TRUE;
  };

  GstElementClass* element = GST_ELEMENT_CLASS(made);
  gst_element_class_set_static_metadata(element, "AV1 decoder", "Codec/Decoder/Video", "Decodes AV1 video with dav1d",
                                        "The gst-torch contributors");
  static GstStaticPadTemplate coded = GST_STATIC_PAD_TEMPLATE(
      "sink", GST_PAD_SINK, GST_PAD_ALWAYS, GST_STATIC_CAPS("video/x-av1, stream-format = obu-stream, alignment = tu"));
  static GstStaticPadTemplate decoded =
      GST_STATIC_PAD_TEMPLATE("src", GST_PAD_SRC, GST_PAD_ALWAYS, GST_STATIC_CAPS(kOutputCaps));
  gst_element_class_add_static_pad_template(element, &coded);
  gst_element_class_add_static_pad_template(element, &decoded);
}

void init_decoder(GTypeInstance* instance, gpointer /*made_class*/) noexcept {
  GstVideoDecoder* self = GST_VIDEO_DECODER(instance);
  gst_video_decoder_set_needs_format(self, TRUE);
  gst_video_decoder_set_use_default_pad_acceptcaps(self, TRUE);
  GST_PAD_SET_ACCEPT_TEMPLATE(self->sinkpad);
}

}  // namespace
}  // namespace gsttorch::av1

// Its rank is the lowest that decodebin considers, so that any other AV1 decoder comes first.
bool gsttorch::register_av1_decoder(GstPlugin* plugin) {
  const GType type = g_type_register_static_simple(GST_TYPE_VIDEO_DECODER, "GstTorchAv1Dec",
                                                   sizeof(GstVideoDecoderClass), av1::init_decoder_class,
                                                   sizeof(av1::DecoderObject), av1::init_decoder, G_TYPE_FLAG_NONE);
  add_log_category(type, "torchav1dec", "AV1 decoder");
  return gst_element_register(plugin, "torchav1dec", GST_RANK_MARGINAL, type) != FALSE;
}
