#include "engine/publish/outbox.hpp"

#include <csignal>
#include <utility>

#include "engine/backoff.hpp"
#include "engine/text.hpp"

namespace gsttorch {
namespace {

using namespace std::chrono_literals;

constexpr auto kBetweenLossReports = 10s;

std::string messages(std::uint64_t count) {
  return concat(count, count == 1 ? " message" : " messages");
}

// A write to a closed socket would otherwise end the host process.
void block_pipe_signal() {
  sigset_t pipe{};
  sigemptyset(&pipe);
  sigaddset(&pipe, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &pipe, nullptr);
}

}  // namespace

Outbox::Outbox(std::unique_ptr<Transport> transport, MessageQueue::Bounds bounds, Listener listener)
    : transport_(std::move(transport)),
      listener_(std::move(listener)),
      queue_(bounds),
      thread_([this](const std::stop_token& stop) { serve(stop); }) {}

void Outbox::post(std::string payload, Worth worth) {
  std::unique_lock lock(mutex_);
  if (queue_.size() == 0) moved_at_ = Clock::now();
  const std::uint64_t dropped = queue_.push(std::move(payload), worth);
  counts_.lost += dropped;
  if (dropped > 0) why_lost_ = "The queue is full. Raise queue-size, or set content=events.";
  lock.unlock();
  transport_->wake();
  report_losses(kBetweenLossReports);
}

void Outbox::drain(std::chrono::milliseconds patience, const std::stop_token& give_up) {
  std::unique_lock lock(mutex_);
  retry_now_ = !counts_.connected;
  changed_.notify_all();
  changed_.wait_for(lock, give_up, patience, [&] { return queue_.size() == 0; });
  const std::size_t left = queue_.size();
  lock.unlock();
  report_losses({});
  if (left == 0 || give_up.stop_requested()) return;
  listener_(News::bad, concat("The stream has ended with ", messages(left),
                              " not delivered, which stopping will lose. Check the broker, or raise drain-timeout."));
}

std::uint64_t Outbox::close(std::chrono::milliseconds patience) {
  std::unique_lock lock(mutex_);
  // A pipeline stops its elements one by one, so a silent broker must not cost each of them the whole wait.
  changed_.wait_until(lock, moved_at_ + patience, [&] { return queue_.size() == 0 || is_out_; });
  lock.unlock();
  thread_.request_stop();
  if (thread_.joinable()) thread_.join();
  report_losses({});

  lock.lock();
  counts_.connected = false;
  const std::uint64_t left = std::exchange(queue_, MessageQueue({})).size();
  counts_.lost += left;
  why_lost_ = "The element was stopped before the broker had taken them.";
  lock.unlock();
  report_losses({});
  return left;
}

Deliveries Outbox::deliveries() const {
  const std::scoped_lock lock(mutex_);
  Deliveries counts = counts_;
  counts.queued = queue_.size();
  return counts;
}

void Outbox::serve(const std::stop_token& stop) {
  block_pipe_signal();
  const std::stop_callback wake_on_stop(stop, [&] { transport_->wake(); });
  while (!stop.stop_requested()) {
    const Clock::time_point began = Clock::now();
    try {
      transport_->connect(stop);
      note_connection();
      deliver(stop);
    } catch (const std::exception& problem) {
      if (!stop.stop_requested()) note_outage(problem.what());
    }
    std::unique_lock lock(mutex_);
    changed_.wait_until(lock, stop, began + backoff(failures_), [&] { return std::exchange(retry_now_, false); });
    lock.unlock();
    failures_ = std::min(failures_ + 1, 100);
    report_losses(kBetweenLossReports);
  }
}

void Outbox::deliver(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    while (const std::optional<MessageQueue::Message> next = next_to_send()) transport_->send(next->id, *next->payload);
    settle(transport_->exchange(1s));
    report_losses(kBetweenLossReports);
  }
}

std::optional<MessageQueue::Message> Outbox::next_to_send() {
  const std::scoped_lock lock(mutex_);
  return queue_.may_send_more() ? queue_.take() : std::nullopt;
}

void Outbox::settle(const std::vector<Receipt>& receipts) {
  if (receipts.empty()) return;
  // Only now, since a broker may let us in and then hang up on every message.
  failures_ = 0;
  const std::scoped_lock lock(mutex_);
  moved_at_ = Clock::now();
  for (const auto& [id, refusal] : receipts) {
    queue_.settle(id);
    ++(refusal.empty() ? counts_.delivered : counts_.lost);
    if (!refusal.empty()) why_lost_ = refusal;
  }
  changed_.notify_all();
}

void Outbox::note_connection() {
  std::unique_lock lock(mutex_);
  counts_.connected = true;
  is_out_ = false;
  const std::size_t queued = queue_.size();
  lock.unlock();
  if (std::exchange(outage_, {}).empty()) return;
  listener_(News::good, concat("Connected, with ", messages(queued), " to send."));
  report_losses({});
}

void Outbox::note_outage(const std::string& reason) {
  std::unique_lock lock(mutex_);
  counts_.connected = false;
  is_out_ = true;
  queue_.take_back();
  changed_.notify_all();
  lock.unlock();
  if (std::exchange(outage_, reason) != reason) listener_(News::bad, reason + " Messages are queued. Retrying.");
}

void Outbox::report_losses(Clock::duration interval) {
  std::unique_lock lock(mutex_);
  if (counts_.lost == reported_lost_ || (reported_at_ && Clock::now() - *reported_at_ < interval)) return;
  const std::string text =
      concat("Lost ", messages(counts_.lost - reported_lost_), ", ", counts_.lost, " in all. ", why_lost_);
  reported_lost_ = counts_.lost;
  reported_at_ = Clock::now();
  lock.unlock();
  listener_(News::bad, text);
}

}  // namespace gsttorch
