// The torchclassify element. gst/base/inference runs the model, and processor.hpp handles each frame's crops.
#include <cstddef>
#include <utility>

#include "gst/base/inference/element.hpp"
#include "gst/base/stream_clock.hpp"
#include "gst/classify/attribute_query.hpp"
#include "gst/classify/processor.hpp"
#include "gst/elements.hpp"

namespace gsttorch {
namespace {

class Classify final : public InferenceElement<ClassifySettings> {
 public:
  using InferenceElement::InferenceElement;

  void start() override {
    clock_ = {};
    InferenceElement::start();
  }

  GstFlowReturn chain(BufferPtr buffer, const std::shared_ptr<const VideoFormat>& format) override {
    const StreamClock::Tick tick = clock_.tick(buffer.get(), format->info);
    arriving_ = {buffer.get(), format.get(), tick.seconds, arriving_.restarts + (tick.restarted ? 1 : 0)};
    return InferenceElement::chain(std::move(buffer), format);
  }

  bool event(GstPad* pad, EventPtr event) override {
    if (pad == sink_pad() && GST_EVENT_IS_SERIALIZED(event.get())) clock_.follow(event.get());
    return InferenceElement::event(pad, std::move(event));
  }

  bool query(GstPad* pad, GstQuery* query) override {
    if (const auto model = pad == source_pad() && is_attribute_query(query) ? newest_model() : nullptr)
      offer_attributes(query, *classify_config(model->stream, model->spec.options));
    return InferenceElement::query(pad, query);
  }

 private:
  std::unique_ptr<FrameProcessor> make_processor() override {
    return std::make_unique<ClassifyProcessor>(*this, settings(), arriving_);
  }

  void offer_attributes(GstQuery* query, const ClassifyConfig& config) const {
    AttributeOffer offer{config.names.front(), config.kind, {}, settings().snapshot().within};
    if (config.kind == Attribute::Kind::label) offer.labels = config.vocabulary->labels;
    answer_attribute_query(query, offer);
    offer.labels = {kAbsentOrPresent.begin(), kAbsentOrPresent.end()};
    for (std::size_t i = 1; i < config.names.size(); ++i) {
      offer.name = config.names[i];
      answer_attribute_query(query, offer);
    }
  }

  StreamClock clock_;
  ArrivingFrame arriving_;
};

}  // namespace

constexpr ElementKind kClassifyElement{
    "torchclassify",
    "GstTorchClassify",
    "PyTorch classifier",
    "Filter/Analyzer/Video",
    "Gives each object's crop, or the frame, a class, a text or an embedding, on a GPU or the CPU",
    Classify::specs,
    make_element<Classify>};

}  // namespace gsttorch
