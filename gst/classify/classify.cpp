// The torchclassify element. gst/base/inference runs the model, and processor.hpp handles each frame's crops.
#include <cstddef>

#include "gst/base/inference/element.hpp"
#include "gst/classify/attribute_query.hpp"
#include "gst/classify/processor.hpp"
#include "gst/elements.hpp"

namespace gsttorch {
namespace {

class Classify final : public InferenceElement<ClassifySettings> {
 public:
  using InferenceElement::InferenceElement;

  bool query(GstPad* pad, GstQuery* query) override {
    if (const auto model = pad == source_pad() && is_attribute_query(query) ? newest_model() : nullptr)
      offer_attributes(query, *classify_config(model->stream, model->spec.options));
    return InferenceElement::query(pad, query);
  }

 private:
  std::unique_ptr<FrameProcessor> make_processor() override {
    return std::make_unique<ClassifyProcessor>(*this, settings());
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
