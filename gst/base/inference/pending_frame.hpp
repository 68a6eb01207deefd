#pragma once

#include <memory>
#include <optional>

#include "gst/base/inference/buffer_mapper.hpp"
#include "gst/base/inference/processor.hpp"

namespace gsttorch {

// A frame between the streaming thread and the source task. Members are destroyed in reverse order, so the job ends
// before the buffer is unmapped, and the buffer is unmapped before it is freed.
struct PendingFrame {
  BufferPtr buffer;
  std::shared_ptr<const VideoFormat> format;
  Completion complete;
  Clock::duration planned_hold{};
  Clock::duration intake_time{};  // The time that mapping and uploading took.
  // A skipped frame has neither of these.
  std::optional<BufferMapper> mapper;
  std::optional<Inference> inference;
};

}  // namespace gsttorch
