#include "gst/camera/decoder_init_slot.hpp"

#include <condition_variable>
#include <deque>
#include <mutex>

#include "gst/camera/clock.hpp"

namespace gsttorch::camera {
namespace {

struct SlotQueue {
  std::mutex mutex;
  std::condition_variable moved;
  std::deque<DecoderInitSlot*> slots;
  Clock::time_point deadline;  // The first slot is released at this time.

  void start_deadline() {
    deadline = Clock::now() + DecoderInitSlot::kMaxHoldTime;
    moved.notify_all();
  }
};

// The queue is never destroyed, since an application may exit while its cameras play.
SlotQueue& slot_queue() {
  static auto* const queue = new SlotQueue;
  return *queue;
}

}  // namespace

void DecoderInitSlot::acquire() {
  SlotQueue& queue = slot_queue();
  std::unique_lock lock(queue.mutex);
  if (is_released_) return;
  if (queue.slots.empty()) queue.start_deadline();
  queue.slots.push_back(this);
  while (!is_released_ && queue.slots.front() != this) {
    if (const Clock::time_point deadline = queue.deadline; Clock::now() < deadline) {
      queue.moved.wait_until(lock, deadline);
    } else {
      queue.slots.front()->is_released_ = true;
      queue.slots.pop_front();
      queue.start_deadline();
    }
  }
}

void DecoderInitSlot::release() {
  SlotQueue& queue = slot_queue();
  const std::scoped_lock lock(queue.mutex);
  is_released_ = true;
  if (!queue.slots.empty() && queue.slots.front() == this) queue.start_deadline();
  if (std::erase(queue.slots, this) > 0) queue.moved.notify_all();
}

}  // namespace gsttorch::camera
