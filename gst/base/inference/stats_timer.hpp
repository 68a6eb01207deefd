#pragma once

#include <memory>

#include "gst/base/inference/stats.hpp"

namespace gsttorch {

// Posts the stats as an element message at an interval, also while no frames come, until it is stopped. It uses the
// system clock's thread, which all elements share.
class StatsTimer {
 public:
  StatsTimer(GstElement* element, std::shared_ptr<InferenceStats> stats, int milliseconds);
  ~StatsTimer();
  StatsTimer(const StatsTimer&) = delete;
  StatsTimer& operator=(const StatsTimer&) = delete;

  // Waits for a message that is being posted, since the bins that pass it on may be freed once the element has stopped.
  void stop();

 private:
  class Poster;

  std::shared_ptr<Poster> poster_;
  GstClockID timer_;
};

}  // namespace gsttorch
