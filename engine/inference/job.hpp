#pragma once

#include <algorithm>
#include <any>
#include <chrono>
#include <exception>
#include <memory>
#include <optional>
#include <span>
#include <variant>
#include <vector>

#include "engine/core/frame_analysis.hpp"
#include "engine/core/letterbox.hpp"
#include "engine/device/gpu_fault.hpp"

namespace gsttorch {

using Clock = std::chrono::steady_clock;

struct TaskConfig;

// A frame in memory that the model's device can read.
struct JobSource {
  std::variant<HostFrame, DeviceFrame> frame;
  EventHandle ready = nullptr;  // A device frame may be read once this event has happened.
  std::shared_ptr<void> lease;  // Keeps the event, and any staging memory, from being reused.
};

// One region of a frame, which is one image of a batch. Two workers may run slots of one job at the same time, so a
// worker writes only to the slot.
struct BatchSlot {
  Letterbox letterbox;
  // These point into the slot's job, once that is submitted.
  const JobSource* source = nullptr;
  const TaskConfig* config = nullptr;

  std::any decoded;           // What the decoder leaves for Task::finish().
  FrameAnalysis analysis;     // In pixels of the frame.
  bool truncated = false;     // The model or a limit may have left objects out.
  bool not_a_number = false;  // The outputs for this slot held NaN or infinity.
  std::exception_ptr failure;
  std::optional<GpuMemoryShortage> shortage;  // Set if the slot's batch had to be split.
};

using BatchSlots = std::span<BatchSlot* const>;

struct JobTiming {
  int batch = 0;              // The filled slots in the job's last batch; 0 if none of its regions ran.
  Clock::duration queued{};   // From submission until its first batch started.
  Clock::duration elapsed{};  // From submission until the job ended.
};

// The regions of one frame that a model is to run on.
struct Job {
  JobSource source;
  std::shared_ptr<const TaskConfig> config;
  std::vector<BatchSlot> slots;

  // The scheduler writes these. They may be read once the job has ended.
  int dispatched = 0;    // The number of slots, from the first, that went into batches.
  bool expired = false;  // The other slots were dropped, since they could not have finished in time.
  JobTiming timing;

  bool not_a_number() const { return std::ranges::any_of(slots, &BatchSlot::not_a_number); }
};

}  // namespace gsttorch
