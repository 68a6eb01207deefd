#include "gst/base/inference/run.hpp"

#include <utility>

#include "gst/base/inference/notices.hpp"
#include "gst/base/log.hpp"

namespace gsttorch {

InferenceRun::InferenceRun(const FilterElement& element, std::unique_ptr<FrameProcessor> processor,
                           std::shared_ptr<ModelSource> source)
    : processor_(std::move(processor)),
      source_(std::move(source)),
      session_(source_->read(), session_hooks(element.self())),
      state_{element, *processor_, session_, *stats_} {
  if (const int interval = processor_->settings().stats_interval; interval > 0) {
    stats_timer_.emplace(element.self(), stats_, interval);
  }
}

Session::Hooks InferenceRun::session_hooks(GstElement* element) const {
  return {[element, stats = stats_](const Notice& notice) { post_notice(element, *stats, notice); },
          [processor = processor_.get()](LoadedModel& model) { processor->model_changed(model); }};
}

Clock::duration InferenceRun::latency() const {
  return session_.newest()->stream.timeout(true) + state_.allowance.value();
}

void InferenceRun::close() {
  if (stats_timer_) stats_timer_->stop();
  session_.close();
  const FrameStats::Summary frames = stats_->frames().summary();
  ElementLog(state_.element.self())
      .info("Stopped. Frames: ", frames.inferred, " inferred, ", frames.skipped, " skipped, of which ",
            frames.overloaded, " to keep within max-latency");
}

}  // namespace gsttorch
