// torchoverlay
#include <algorithm>
#include <vector>

#include "engine/core/error.hpp"
#include "engine/core/text.hpp"
#include "engine/core/utf8.hpp"
#include "gst/base/box_painter.hpp"
#include "gst/base/log.hpp"
#include "gst/base/messages.hpp"
#include "gst/base/redaction_query.hpp"
#include "gst/detect/class_query.hpp"
#include "gst/elements.hpp"
#include "gst/overlay/redactor.hpp"

namespace gsttorch {
namespace {

class Overlay final : public FilterElement {
 public:
  using FilterElement::FilterElement;

  void start() override {
    painter_ = std::make_unique<BoxPainter>(self());
    painter_->set_style(settings_.snapshot().overlay_style());
    seen_settings_ = 0;
    redactor_ = std::make_unique<Redactor>(self(), sink_pad());
  }

  void stop() override {
    painter_.reset();
    redactor_.reset();
  }

  bool event(GstPad* pad, EventPtr event) override {
    const GstEventType type = GST_EVENT_TYPE(event.get());
    if (pad == sink_pad() && type == GST_EVENT_FLUSH_STOP && redactor_) redactor_->note_seek();
    if (pad == sink_pad() && (type == GST_EVENT_FLUSH_STOP || type == GST_EVENT_STREAM_START) && painter_) {
      painter_->forget();
    }
    if (pad == sink_pad() && type == GST_EVENT_CAPS && redactor_) redactor_->watch_upstream();
    return FilterElement::event(pad, std::move(event));
  }

  bool query(GstPad* pad, GstQuery* query) override {
    if (pad == sink_pad() && redaction_fields(query) != nullptr) {
      const OverlaySettings settings = settings_.snapshot();
      if (settings.hides()) answer_as_redactor(query, settings.wait_ms);
    }
    return FilterElement::query(pad, query);
  }

  GstFlowReturn chain(BufferPtr buffer, const std::shared_ptr<const VideoFormat>& format) override {
    if (auto changed = settings_.if_changed(seen_settings_)) {
      current_ = std::move(*changed);
      classes_ = ClassChoice(current_.classes);
      apply_style();
      log_settings();
    }
    if (origin().is_file) redactor_->note_file(origin().place);
    buffer = current_.hides() ? redactor_->hide(std::move(buffer), *format, current_)
                              : painter_->paint(std::move(buffer), *format, classes_);
    return gst_pad_push(source_pad(), buffer.release());
  }

 private:
  PropertyStore& properties() override { return settings_; }

  // A mistake that is made while playing does not stop the stream.
  void apply_style() {
    OverlayStyle style;
    try {
      style = current_.overlay_style();
    } catch (const Error& error) {
      post_warning(self(), concat(error.what(), " The drawing stays as it was."));
      return;
    }
    const ClassChoice named = style.palette.named_classes();
    painter_->set_style(std::move(style));
    if (named.is_all()) return;
    const std::vector<Vocabulary> detectors = query_classes(sink_pad());
    std::vector<const Vocabulary*> all(detectors.size());
    std::ranges::transform(detectors, all.begin(), [](const Vocabulary& detector) { return &detector; });
    if (all.empty() || named.is_reported_by(all)) return;
    post_warning(self(), concat("colors=\"", as_utf8(current_.colours),
                                "\" names a class that no torchdetect upstream reports. Check its spelling."));
  }

  void log_settings() const {
    const std::string classes = classes_.is_all() ? "all classes" : current_.classes;
    if (current_.hides()) {
      ElementLog(self()).info(
          "Hiding ", classes, " with mask-padding=", current_.padding, " mask-hold=", current_.hold_ms,
          " mask-wait=", current_.wait_ms,
          current_.follows_outlines() ? concat(" mask-shape=outline mask-margin=", current_.margin) : "");
    } else {
      ElementLog(self()).info("Drawing boxes for ", classes);
    }
  }

  Settings<OverlaySettings> settings_;
  std::uint64_t seen_settings_ = 0;
  OverlaySettings current_;
  ClassChoice classes_;
  std::unique_ptr<BoxPainter> painter_;
  std::unique_ptr<Redactor> redactor_;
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
