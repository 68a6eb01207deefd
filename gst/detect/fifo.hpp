// What has entered torchdetect and not yet left, in order, with the state of the flow through it.
#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>
#include <variant>

#include "gst/base/mapped_frame.hpp"
#include "gst/detect/model_slot.hpp"

namespace gsttorch {

// Members are destroyed last first: the job ends before the frame is unmapped, and that before it is freed.
struct PendingFrame {
  BufferPtr buffer;
  std::shared_ptr<const VideoFormat> format;
  bool overlay = false;
  Clock::duration mask_wait{};
  Clock::duration planned_wait{};  // That of the first skipped frame after it.
  Clock::duration preparation{};   // What mapping and staging it took.
  std::variant<std::monostate, MappedFrame<Space::host>, MappedFrame<Space::device>> mapping;
  std::shared_ptr<LoadedModel> model;
  Stream::Ticket ticket;  // Null if the frame is not to be inferred.
};

// For one producer and one consumer, and any thread that flushes. It calls nothing while it holds its lock.
class Fifo {
 public:
  // Nothing more will come for now.
  struct Lull {};
  using Item = std::variant<std::unique_ptr<PendingFrame>, EventPtr, Lull>;

  // For the producer. Waits end early on a flush, and return the flow.
  bool has_room(int frames) const;
  GstFlowReturn wait_for_room(int frames);
  GstFlowReturn wait_until_drained();
  // False if flushing.
  bool push(Item item);

  // For the consumer. Nothing if flushing, and a lull at the deadline. The item counts as under way until the next
  // call.
  std::optional<Item> pop(std::optional<Clock::time_point> deadline);
  // Records what downstream made of a frame. The first failure stands until it is cleared.
  void report(GstFlowReturn flow);

  GstFlowReturn flow() const;
  void relinked();
  void start_flush();
  // Drops all that is left. The consumer must have stopped.
  void clear();
  void resume();

 private:
  GstFlowReturn flow_unlocked() const { return flushing_ ? GST_FLOW_FLUSHING : flow_; }

  mutable std::mutex mutex_;
  std::condition_variable arrived_;
  std::condition_variable left_;
  std::deque<Item> items_;
  int frames_ = 0;
  int restarts_ = 0;  // Events in the queue after which an ended stream may go on.
  bool consumer_busy_ = false;
  bool flushing_ = true;
  GstFlowReturn flow_ = GST_FLOW_OK;
};

}  // namespace gsttorch
