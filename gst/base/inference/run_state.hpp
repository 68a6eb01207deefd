// What an inference element's streaming thread and its source task share.
#pragma once

#include <atomic>

#include "engine/inference/latency_allowance.hpp"
#include "gst/base/filter_element.hpp"
#include "gst/base/inference/fifo.hpp"
#include "gst/base/inference/stats.hpp"

namespace gsttorch {

struct RunState {
  const FilterElement& element;
  FrameProcessor& processor;
  Session& session;
  InferenceStats& stats;

  Fifo fifo;
  LatencyAllowance allowance;
  std::atomic<bool> live{false};
  std::atomic<bool> upstream_saw_flow_error{false};
  std::atomic<bool> error_posted{false};  // Both threads may meet the same fault, which is posted once.
};

}  // namespace gsttorch
