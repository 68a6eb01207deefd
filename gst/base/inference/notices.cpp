#include "gst/base/inference/notices.hpp"

#include <variant>

#include "engine/core/text.hpp"
#include "gst/base/log.hpp"
#include "gst/base/messages.hpp"

namespace gsttorch {
namespace {

struct NoticePoster {
  GstElement* element;
  InferenceStats* stats;

  void operator()(const notice::ModelLoaded& loaded) const {
    ElementLog(element).info("The model is ", loaded.file);
    stats->set_model(loaded.file.string(), loaded.lease);
    post_info(element, stats->summary());
    for (const std::string& warning : loaded.lease.readiness.warnings) post_warning(element, warning);
  }

  void operator()(const notice::SmallerBatches& fallback) const {
    post_warning(element, concat("Running smaller batches for as long as ", fallback.shortage.describe(), '.'));
  }

  void operator()(const notice::Fp32Fallback& /*fallback*/) const {
    post_warning(element, "The model overflowed fp16 on a frame, so it goes on at fp32, which is slower.");
  }

  void operator()(const notice::CpuFallback& fallback) const {
    post_warning(element, concat("Moving to the CPU, since ", fallback.shortage.describe(),
                                 ". Free some, then set model again or restart."));
  }

  void operator()(const notice::ReplacementFailed& failure) const {
    post_warning(element, "The old model keeps running. " + failure.cause);
  }
};

}  // namespace

void post_notice(GstElement* element, InferenceStats& stats, const Notice& notice) noexcept {
  guarded(element, [&] { std::visit(NoticePoster{element, &stats}, notice); });
}

}  // namespace gsttorch
