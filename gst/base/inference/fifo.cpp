#include "gst/base/inference/fifo.hpp"

namespace gsttorch {
namespace {

// This bounds a flood of events, such as gaps, while downstream is blocked.
constexpr std::size_t kMaxItems = 1024;

bool is_frame(const Fifo::Item& item) {
  return std::holds_alternative<std::unique_ptr<PendingFrame>>(item);
}

bool is_restart(const Fifo::Item& item) {
  if (!std::holds_alternative<EventPtr>(item)) return false;
  const GstEventType type = GST_EVENT_TYPE(std::get<EventPtr>(item).get());
  return type == GST_EVENT_SEGMENT || type == GST_EVENT_STREAM_START;
}

}  // namespace

bool Fifo::has_room(int frames) const {
  const std::scoped_lock lock(mutex_);
  return frames_ < frames;
}

GstFlowReturn Fifo::wait_for_room(int frames) {
  std::unique_lock lock(mutex_);
  left_.wait(lock, [&] { return frames_ < frames || flow_unlocked() != GST_FLOW_OK; });
  return flow_unlocked();
}

GstFlowReturn Fifo::wait_until_drained() {
  std::unique_lock lock(mutex_);
  left_.wait(lock, [&] { return flushing_ || (items_.empty() && !consumer_busy_); });
  return flow_unlocked();
}

bool Fifo::push(Item item) {
  std::unique_lock lock(mutex_);
  left_.wait(lock, [&] { return flushing_ || items_.size() < kMaxItems; });
  if (flushing_) return false;
  if (is_frame(item)) ++frames_;
  if (is_restart(item)) {
    ++restarts_;
    if (flow_ == GST_FLOW_EOS) flow_ = GST_FLOW_OK;
  }
  items_.push_back(std::move(item));
  arrived_.notify_one();
  return true;
}

std::optional<Fifo::Item> Fifo::pop(std::optional<Clock::time_point> deadline) {
  std::unique_lock lock(mutex_);
  consumer_busy_ = false;
  if (items_.empty()) left_.notify_one();
  const auto can_pop = [&] { return flushing_ || !items_.empty(); };
  if (deadline && !arrived_.wait_until(lock, *deadline, can_pop)) items_.emplace_back(Idle());
  arrived_.wait(lock, can_pop);
  if (flushing_) return std::nullopt;
  std::optional<Item> item(std::move(items_.front()));
  items_.pop_front();
  if (is_frame(*item)) --frames_;
  if (is_restart(*item)) --restarts_;
  consumer_busy_ = true;
  left_.notify_one();
  return item;
}

void Fifo::report(GstFlowReturn flow) {
  const std::scoped_lock lock(mutex_);
  if (flow >= GST_FLOW_OK || flow_ != GST_FLOW_OK || (flow == GST_FLOW_EOS && restarts_ > 0)) return;
  flow_ = flow;
  left_.notify_one();
}

GstFlowReturn Fifo::flow() const {
  const std::scoped_lock lock(mutex_);
  return flow_unlocked();
}

void Fifo::relinked() {
  const std::scoped_lock lock(mutex_);
  if (flow_ == GST_FLOW_NOT_LINKED) flow_ = GST_FLOW_OK;
}

void Fifo::start_flush() {
  const std::scoped_lock lock(mutex_);
  flushing_ = true;
  arrived_.notify_all();
  left_.notify_all();
}

void Fifo::clear() {
  std::deque<Item> dropped;  // Destroyed after the lock is released, since a running job is waited for.
  const std::scoped_lock lock(mutex_);
  dropped.swap(items_);
  frames_ = 0;
  restarts_ = 0;
  consumer_busy_ = false;
}

void Fifo::resume() {
  const std::scoped_lock lock(mutex_);
  flushing_ = false;
  flow_ = GST_FLOW_OK;
}

}  // namespace gsttorch
