// The torchdetect element. gst/base/inference runs the model, and processor.hpp handles each frame's objects.
#include "gst/base/inference/element.hpp"
#include "gst/base/messages.hpp"
#include "gst/detect/class_query.hpp"
#include "gst/detect/processor.hpp"
#include "gst/elements.hpp"

namespace gsttorch {
namespace {

void warn_of_lossy_copies(GstElement* element) {
  guint major = 0;
  guint minor = 0;
  guint micro = 0;
  guint nano = 0;
  gst_version(&major, &minor, &micro, &nano);
  if (major == 1 && minor == 28 && micro <= 2) {
    post_warning(element, "GStreamer 1.28.0 to 1.28.2 lose detections whenever a buffer is copied. Update to 1.28.3.");
  }
}

class Detect final : public InferenceElement<DetectSettings> {
 public:
  using InferenceElement::InferenceElement;

  void start() override {
    InferenceElement::start();
    warn_of_lossy_copies(self());
  }

  bool query(GstPad* pad, GstQuery* query) override {
    if (const auto model = pad == source_pad() && is_class_query(query) ? newest_model() : nullptr) {
      answer_class_query(query, *model->stream.vocabulary());
    }
    return InferenceElement::query(pad, query);
  }

 private:
  std::unique_ptr<FrameProcessor> make_processor() override {
    return std::make_unique<DetectProcessor>(*this, settings());
  }
};

}  // namespace

constexpr ElementKind kDetectElement{
    "torchdetect",
    "GstTorchDetect",
    "PyTorch object detector",
    "Filter/Analyzer/Video",
    "Finds objects with a PyTorch model, on a GPU or the CPU, and attaches them as metadata",
    Detect::specs,
    make_element<Detect>};

}  // namespace gsttorch
