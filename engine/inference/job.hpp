#pragma once

#include <chrono>
#include <exception>
#include <memory>
#include <string>
#include <variant>

#include "cuda/portable/sampling.hpp"
#include "engine/tasks/detect/select.hpp"

namespace gsttorch {

using Clock = std::chrono::steady_clock;

// A frame where a lane can read it.
struct JobSource {
  std::variant<HostFrame, DeviceFrame> frame;
  EventHandle ready = nullptr;  // A device frame may be read once this has happened.
  std::shared_ptr<void> lease;  // Keeps the event, and any staging memory, from being reused.
};

// A rectangle of a frame to find objects in.
struct Job {
  JobSource source;
  Letterbox letterbox;
  std::shared_ptr<const Filter> filter;

  // Written by the worker, and read once the job has ended.
  Selected selected;
  std::exception_ptr failure;
  std::string shortage;       // Of GPU memory, if its batch had to be split.
  bool expired = false;       // It was left out, since it could not have ended in time.
  int batch = 0;              // The jobs in its batch.
  Clock::duration queued{};   // From its submission until its batch left.
  Clock::duration elapsed{};  // From its submission to its end.
};

}  // namespace gsttorch
