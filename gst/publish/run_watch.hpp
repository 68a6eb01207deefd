#pragma once

#include <functional>
#include <memory>

#include "gst/base/owned.hpp"

namespace gsttorch {

// Follows the messages of the pipeline that an element is in, to tell how the run ends. Thread-safe.
class RunWatch {
 public:
  explicit RunWatch(GstElement* element);
  ~RunWatch();
  RunWatch(const RunWatch&) = delete;
  RunWatch& operator=(const RunWatch&) = delete;

  // False outside a pipeline, and if the application's synchronous handler takes all of the messages.
  bool hears_pipeline() const;
  // Whether any element has posted an error. A source ends its stream after one, so the end alone does not tell.
  bool has_failed() const;

  // Calls `check` just before the pipeline's end, and posts what it throws. Applications stop at an error, so posting
  // one now would cut short other streams, and recordings that have yet to write their index.
  void check_at_end(std::function<void()> check);
  // For an element that is stopping. Calls `work` once the whole pipeline has stopped, unless the run has failed. An
  // application's synchronous handler hears of an error before we do, and may stop us first.
  void if_stopped_well(std::function<void()> work);

 private:
  struct Shared;

  std::shared_ptr<Shared> shared_;
  ObjectPtr<GstBus> bus_;
  gulong handler_ = 0;
};

}  // namespace gsttorch
