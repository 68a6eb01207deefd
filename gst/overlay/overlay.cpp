// torchoverlay
#include <array>

#include "engine/image/mask_memory.hpp"
#include "engine/image/masks.hpp"
#include "gst/common/box_painter.hpp"
#include "gst/common/mapped_frame.hpp"
#include "gst/common/metadata.hpp"
#include "gst/elements.hpp"
#include "gst/overlay/class_guard.hpp"

namespace gsttorch {
namespace {

GType mode_type() {
  // After the first, in the order of MaskStyle.
  static constexpr std::array<GEnumValue, 5> kModes{{{0, "Draw a box and a label for each object", "boxes"},
                                                     {1, "Hide each object in a blur", "blur"},
                                                     {2, "Hide each object behind a few large tiles", "pixelate"},
                                                     {3, "Hide each object in black", "fill"},
                                                     {}}};
  static const GType type = g_enum_register_static("GstTorchOverlayMode", kModes.data());
  return type;
}

struct OverlaySettings {
  int mode = 0;
  std::string classes;
  float mask_padding = 0;
  int mask_hold = 0;

  bool hides() const { return mode != 0; }
  MaskStyle style() const { return static_cast<MaskStyle>(mode - 1); }
  MaskRules rules() const { return {mask_padding, std::chrono::milliseconds(mask_hold)}; }

  static const std::vector<Property<OverlaySettings>>& properties() {
    static const std::vector<Property<OverlaySettings>> all{
        {g_param_spec_enum("mode", "Mode", "What to do to each object", mode_type(), 0, kWhilePlaying),
         &OverlaySettings::mode},
        {g_param_spec_string("classes", "Classes",
                             "Names or ids of the classes to draw or hide, comma-separated; all if unset", nullptr,
                             kWhilePlaying),
         &OverlaySettings::classes},
        {g_param_spec_float("mask-padding", "Mask padding",
                            "The share of a box's width and height that its mask adds on each side", 0, 2, 0.2F,
                            kWhilePlaying),
         &OverlaySettings::mask_padding},
        {g_param_spec_int("mask-hold", "Mask hold", "The milliseconds for which a missed object stays hidden", 0,
                          60'000, 1000, kWhilePlaying),
         &OverlaySettings::mask_hold},
    };
    return all;
  }
};

// Hides a buffer's objects, and the whole frame whenever it cannot tell where they are. If it throws, no frame leaves.
class Masker {
 public:
  Masker(GstElement* owner, GstPad* sink_pad) : owner_(owner), guard_(owner, sink_pad) {}

  void note_seek() { memory_.note_seek(); }

  // Whoever else holds the buffer or its memory keeps the clear picture.
  BufferPtr hide(BufferPtr buffer, const VideoFormat& format, const OverlaySettings& settings) {
    memory_.advance(since_last(buffer.get(), format.info));
    if (GST_BUFFER_FLAG_IS_SET(buffer.get(), GST_BUFFER_FLAG_GAP) && gst_buffer_get_size(buffer.get()) == 0) {
      return buffer;
    }
    Drawing drawing;
    drawing.patches = draw_masks(areas_to_hide(buffer.get(), format, settings), settings.style(),
                                 format.size_of(buffer.get()), format.pixels);
    if (drawing.patches.empty() || (cuda_ && cuda_->paint(buffer, format, drawing))) return buffer;
    buffer = writable(std::move(buffer));
    // Mapping shared or read-only memory for writing copies it.
    paint_masks_on_cpu(MappedFrame<Space::host>(buffer.get(), format, Access::modify).frame(), drawing.patches);
    return buffer;
  }

 private:
  std::vector<Rect> areas_to_hide(GstBuffer* buffer, const VideoFormat& format, const OverlaySettings& settings) {
    const Size size = format.size_of(buffer);
    guard_.choose(settings.classes);
    FrameObjects found = read_objects(buffer, size);
    if (found.analysis == Analysis::inferred) guard_.note_searches(buffer);
    if (!guard_.is_sound()) return {whole(size).area};
    if (found.analysis == Analysis::none || !guard_.all_were_sought()) {
      warn_of_blind_frames();
      return {whole(size).area};
    }
    guard_.note_objects(found.objects);
    std::erase_if(found.objects, [&](const Detection& object) { return !guard_.classes().may_include(object); });
    std::vector<Rect> areas = memory_.update(found.objects, size, settings.rules());
    // No model has seen what a crop meta leaves out, and not every consumer heeds one.
    std::ranges::copy(outside(format.view_of(buffer).area, size), std::back_inserter(areas));
    return areas;
  }

  void warn_of_blind_frames() {
    if (std::exchange(warned_, true)) return;
    post_warning(owner_,
                 "Frames that were neither inferred nor tracked are hidden whole, as are those in which a class to "
                 "hide was not looked for. Put torchdetect before this element, and torchtrack between them if it "
                 "skips frames.");
  }

  // Also backwards. Where timestamps are missing or stand still, the frame rate tells.
  Seconds since_last(GstBuffer* buffer, const GstVideoInfo& info) {
    constexpr float kRateIfUnknown = 30;
    const GstClockTime now = GST_BUFFER_PTS(buffer);
    const GstClockTime before = std::exchange(last_pts_, now);
    if (GST_CLOCK_TIME_IS_VALID(now) && GST_CLOCK_TIME_IS_VALID(before) && now != before) {
      return std::chrono::duration<GstClockTime, std::nano>(std::max(now, before) - std::min(now, before));
    }
    return Seconds(info.fps_n > 0 ? static_cast<float>(info.fps_d) / static_cast<float>(info.fps_n)
                                  : 1 / kRateIfUnknown);
  }

  GstElement* owner_;
  ClassGuard guard_;
  MaskMemory memory_;
  GstClockTime last_pts_ = GST_CLOCK_TIME_NONE;
  bool warned_ = false;
  std::unique_ptr<CudaBufferPainter> cuda_ = make_cuda_buffer_painter();
};

class Overlay final : public Element {
 public:
  using Element::Element;

  void start() override {
    painter_ = std::make_unique<BoxPainter>(self());
    masker_ = std::make_unique<Masker>(self(), sink_pad());
  }

  void stop() override {
    painter_.reset();
    masker_.reset();
  }

  bool event(GstPad* pad, EventPtr event) override {
    if (pad == sink_pad() && GST_EVENT_TYPE(event.get()) == GST_EVENT_FLUSH_STOP && masker_) masker_->note_seek();
    return Element::event(pad, std::move(event));
  }

  GstFlowReturn chain(BufferPtr buffer, const std::shared_ptr<const VideoFormat>& format) override {
    if (auto changed = settings_.if_changed(seen_settings_)) {
      current_ = std::move(*changed);
      classes_ = ClassChoice(current_.classes);
    }
    buffer = current_.hides() ? masker_->hide(std::move(buffer), *format, current_)
                              : painter_->paint(std::move(buffer), *format, classes_);
    return gst_pad_push(source_pad(), buffer.release());
  }

 private:
  PropertyStore& properties() override { return settings_; }

  Settings<OverlaySettings> settings_;
  std::uint64_t seen_settings_ = 0;
  OverlaySettings current_;
  ClassChoice classes_;
  std::unique_ptr<BoxPainter> painter_;
  std::unique_ptr<Masker> masker_;
};

}  // namespace

constexpr ElementKind kOverlayElement{"torchoverlay",
                                      "GstTorchOverlay",
                                      "Object overlay",
                                      "Filter/Effect/Video",
                                      "Draws or hides the objects in a frame's metadata, in system or CUDA memory",
                                      Settings<OverlaySettings>::specs,
                                      make_element<Overlay>};

}  // namespace gsttorch
