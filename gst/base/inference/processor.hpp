// The part of an inference element that is specific to its task.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <utility>
#include <variant>
#include <vector>

#include "engine/inference/model_slot.hpp"
#include "gst/base/inference/settings.hpp"
#include "gst/base/video_format.hpp"

namespace gsttorch {

// Buffers and events to push downstream, in order.
using OutputItems = std::vector<std::variant<BufferPtr, EventPtr>>;

// The frame that the streaming thread is submitting.
struct ArrivingFrame {
  GstBuffer* buffer = nullptr;
  const VideoFormat* format = nullptr;
  double seconds = 0;
  bool restarted = false;  // It does not follow from the frame before, as after a seek or in a new stream.
};

struct FinishedFrame {
  BufferPtr buffer;  // Its metadata is writable.
  const VideoFormat* format = nullptr;
  // Null if the frame was skipped. If it has expired, only its first regions have results, or none.
  JobResult* result = nullptr;
  bool live = false;
};

// Attaches a frame's result to its buffer, on the source task.
using Completion = std::function<OutputItems(FinishedFrame)>;

// It lives from the element's start to its stop. Any method may throw, which becomes a bus error.
class FrameProcessor {
 public:
  static constexpr std::size_t kMaxHeldBytes = std::size_t{1} << 30;

  virtual ~FrameProcessor() = default;

  // The streaming thread calls these.

  // The settings that apply to the current frame.
  virtual const InferenceSettings& settings() const = 0;
  // Applies any properties that have changed. It is called for every frame, skipped ones included.
  virtual void begin_frame(Stream& stream, const ArrivingFrame& frame) = 0;
  // Applies all properties to a replacement or a fallback, before that gets its first frame.
  virtual void model_changed(LoadedModel& model) = 0;
  // It is asked when inference-interval makes a frame due, just before regions(). If it says no, as when the frame's
  // earlier objects are unknown, the frame is skipped and the next one is due.
  virtual bool can_infer(GstBuffer* /*buffer*/, const VideoFormat& /*format*/) { return true; }
  // The regions to run the model on, the most important first. They must stay valid until the next call. With none, the
  // frame is not mapped, and its result is empty.
  virtual std::span<const View> regions(GstBuffer* buffer, const VideoFormat& format) = 0;
  // It is called once the frame is submitted, and should capture the settings that the frame's output needs.
  virtual Completion completion() = 0;

  // The rest is for a processor whose completions hold frames back, up to kMaxHeldBytes of them.

  // How long a frame is expected to be held. The streaming thread calls this one, and the source task the others.
  virtual Clock::duration planned_hold(const GstVideoInfo& /*info*/) const { return {}; }
  // How long the frames were held that left last.
  virtual Clock::duration last_hold() const { return {}; }
  // When release_held() is due if no more input comes.
  virtual std::optional<Clock::time_point> hold_deadline() const { return std::nullopt; }
  virtual OutputItems pass_event(EventPtr event) {
    OutputItems items;
    items.emplace_back(std::move(event));
    return items;
  }
  virtual OutputItems release_held() { return {}; }
  virtual void drop_held() {}
};

}  // namespace gsttorch
