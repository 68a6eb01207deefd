// The frames and serialized events that have entered an element and not yet left, with its current flow return.
#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>
#include <variant>

#include "gst/base/inference/pending_frame.hpp"

namespace gsttorch {

// For one producer and one consumer, and any thread that flushes. It calls nothing while it holds its lock.
class Fifo {
 public:
  // A marker that says that nothing more will come for now.
  struct Idle {};
  using Item = std::variant<std::unique_ptr<PendingFrame>, EventPtr, Idle>;

  // For the producer. Waits end early on a flush, and return the flow.
  bool has_room(int frames) const;
  GstFlowReturn wait_for_room(int frames);
  GstFlowReturn wait_until_drained();
  // False if flushing.
  bool push(Item item);

  // For the consumer. Returns nothing if flushing, and Idle at the deadline. The FIFO does not count as drained until
  // the next call.
  std::optional<Item> pop(std::optional<Clock::time_point> deadline);
  // Records downstream's flow return. The first failure is kept until a flush, a relink or a new segment clears it.
  void report(GstFlowReturn flow);

  GstFlowReturn flow() const;
  void relinked();
  void start_flush();
  // Drops all items. The consumer must have stopped.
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
