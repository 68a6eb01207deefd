#pragma once

#include <functional>
#include <memory>

#include "gst/base/owned.hpp"

namespace gsttorch {

// Follows the messages of the pipeline that an element is in, to tell how the run ends. Thread-safe.
class PipelineWatch {
 public:
  explicit PipelineWatch(GstElement* element);
  ~PipelineWatch();
  PipelineWatch(const PipelineWatch&) = delete;
  PipelineWatch& operator=(const PipelineWatch&) = delete;

  // This is false outside a pipeline, and if the application's synchronous handler takes all of the messages.
  bool receives_messages() const;
  // Whether any element has posted an error. A source sends EOS after one, so EOS does not prove success.
  bool has_failed() const;

  // Calls `check` just before the pipeline's EOS, and posts what it throws. Applications stop at an error, so an
  // earlier one would cut short other streams, and recordings that have yet to write their index.
  void check_at_end(std::function<void()> check);
  // An element that is stopping calls this. It runs `work` once the whole pipeline has stopped, unless the run has
  // failed. It has to wait, because an application's synchronous handler sees an error before we do, and may stop us
  // first.
  void on_clean_stop(std::function<void()> work);

 private:
  struct Shared;

  std::shared_ptr<Shared> shared_;
  ObjectPtr<GstBus> bus_;
  gulong handler_ = 0;
};

}  // namespace gsttorch
