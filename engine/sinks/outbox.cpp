#include "engine/sinks/outbox.hpp"

#include <utility>

#include "engine/core/backoff.hpp"
#include "engine/core/error.hpp"
#include "engine/core/log.hpp"
#include "engine/core/text.hpp"

namespace gsttorch {
namespace {

using namespace std::chrono_literals;

constexpr auto kLossReportInterval = 10s;
constexpr auto kMaxClose = 5s;
// Another process that publishes to the same address may end at any time.
constexpr auto kSpoolPollInterval = 5s;

}  // namespace

std::string counted(std::uint64_t count, std::string_view noun) {
  return concat(count, ' ', noun, count == 1 ? "" : "s");
}

Outbox::Outbox(std::unique_ptr<Transport> transport, MessageQueue::Bounds bounds, std::unique_ptr<Spool> spool,
               Listener listener)
    : transport_(std::move(transport)), listener_(std::move(listener)), spool_(std::move(spool)), queue_(bounds) {
  if (spool_) recover_spool();
  thread_ = std::jthread([this](const std::stop_token& stop) { serve(stop); });
}

void Outbox::post(std::string payload, MessagePriority priority, Overflow overflow) {
  SpoolEntry spool_entry = priority == MessagePriority::event && spool_ ? keep_on_disk(payload) : SpoolEntry();
  std::unique_lock lock(mutex_);
  if (queue_.size() == 0) moved_at_ = Clock::now();
  queue_.push(std::move(payload), priority, std::move(spool_entry));
  if (const std::uint64_t dropped = overflow == Overflow::drop ? queue_.trim() : 0; dropped > 0) {
    counters_.lost += dropped;
    counters_.why_lost = "The queue is full. Check the broker, raise queue-size, or set content=events.";
  }
  lock.unlock();
  transport_->wake();
  report_losses(kLossReportInterval);
}

void Outbox::set_status(Status status) {
  std::unique_lock lock(mutex_);
  if (queue_.size() == 0) moved_at_ = Clock::now();
  statuses_.set(std::move(status), is_connected_);
  lock.unlock();
  transport_->wake();
}

SpoolEntry Outbox::keep_on_disk(std::string_view payload) {
  try {
    SpoolEntry spool_entry = spool_->add(payload);
    spool_is_failing_ = false;
    return spool_entry;
  } catch (const Error& problem) {
    if (!spool_is_failing_.exchange(true))
      listener_(Severity::warning, concat(problem.what(), " Events wait in memory."));
    return {};
  }
}

void Outbox::recover_spool() {
  poll_spool_at_ = Clock::now() + kSpoolPollInterval;
  std::unique_lock lock(mutex_);
  const std::size_t room = queue_.free_bytes();
  lock.unlock();
  Spool::Recovered found = spool_->recover(room);
  lock.lock();
  if (!found.events.empty()) moved_at_ = Clock::now();
  for (auto& [payload, spool_entry] : found.events)
    queue_.push(std::move(payload), MessagePriority::event, std::move(spool_entry));
  spool_has_more_ = found.has_more;
  changed_.notify_all();
  lock.unlock();
  if (!found.events.empty()) {
    listener_(Severity::info, concat("Sending ", counted(found.events.size(), "event"), " that an earlier run left."));
  }
  if (found.damaged > 0) {
    listener_(Severity::warning, concat("Skipped ", counted(found.damaged, "damaged record"),
                                        " of the spool. A crash or a power cut may leave one."));
  }
}

void Outbox::poll_spool() {
  std::unique_lock lock(mutex_);
  if (!spool_ || queue_.spooled() > 0 || (!spool_has_more_ && Clock::now() < poll_spool_at_)) return;
  lock.unlock();
  try {
    recover_spool();
  } catch (const Error& problem) {
    if (warned_of_.insert(problem.what()).second) listener_(Severity::warning, problem.what());
    lock.lock();
    spool_has_more_ = false;
    changed_.notify_all();
  }
}

Outbox::Wait Outbox::await_room(std::chrono::milliseconds timeout, const std::stop_token& cancel) {
  return await([&] { return !queue_.is_full(); }, timeout, cancel);
}

Outbox::Wait Outbox::drain(std::chrono::milliseconds timeout, const std::stop_token& cancel) {
  const Wait result = await([&] { return queue_.size() == 0 && !spool_has_more_; }, timeout, cancel);
  report_losses({});
  return result;
}

Outbox::Wait Outbox::await(const std::function<bool()>& is_done, std::chrono::milliseconds timeout,
                           const std::stop_token& cancel) {
  std::unique_lock lock(mutex_);
  if (is_done()) return Wait::done;
  retry_now_ = !is_connected_;
  changed_.notify_all();
  const Clock::time_point began = Clock::now();
  const auto deadline = [&] { return std::max(began, moved_at_) + timeout; };
  while (!changed_.wait_until(lock, cancel, deadline(), is_done)) {
    if (cancel.stop_requested()) return Wait::cancelled;
    if (Clock::now() >= deadline()) return Wait::stalled;
  }
  return Wait::done;
}

std::uint64_t Outbox::close(std::chrono::milliseconds timeout) {
  std::unique_lock lock(mutex_);
  // A pipeline stops its elements one by one, so a silent broker must not cost each of them the whole wait.
  const auto is_over = [&] { return (queue_.size() == 0 && statuses_.is_settled()) || has_outage_; };
  const Clock::time_point latest = Clock::now() + kMaxClose;
  for (Clock::time_point deadline = moved_at_ + timeout; Clock::now() < deadline;) {
    if (changed_.wait_until(lock, deadline, is_over) || queue_.size() == queue_.spooled()) break;
    deadline = std::min(moved_at_ + timeout, latest);
  }
  lock.unlock();
  thread_ = {};
  spool_.reset();  // The spool goes first, since it can sync its files only while they are open.
  report_losses({});

  lock.lock();
  is_connected_ = false;
  dispatcher_.lose_connection(false, Clock::now());
  left_in_spool_ += queue_.spooled();
  const std::uint64_t lost = queue_.size() - queue_.spooled();
  queue_.clear();
  counters_.lost += lost;
  if (lost > 0) counters_.why_lost = "The element was stopped before the broker had taken them.";
  lock.unlock();
  report_losses({});
  return lost;
}

DeliveryStats Outbox::delivery_stats() const {
  const std::scoped_lock lock(mutex_);
  return {.queued = queue_.size() + left_in_spool_,
          .delivered = counters_.delivered,
          .lost = counters_.lost,
          .spooled = queue_.spooled() + left_in_spool_,
          .connected = is_connected_,
          .why_lost = counters_.why_lost,
          .why_queued = why_queued_};
}

void Outbox::serve(const std::stop_token& stop) {
  // A write to a closed socket would otherwise end the host process.
  const WriteSignalBlocker blocker;
  const std::stop_callback wake_on_stop(stop, [&] { transport_->wake(); });
  while (!stop.stop_requested()) {
    // NOLINTNEXTLINE(clang-analyzer-deadcode.DeadStores): it is read after an exception.
    const Clock::time_point began = Clock::now();
    try {
      log_in(stop);
      deliver(stop);
      continue;
    } catch (const ClosedByBroker& problem) {
      note_outage(problem.what(), true);
    } catch (const std::exception& problem) {
      if (!stop.stop_requested()) note_outage(problem.what(), false);
    }
    transport_->disconnect(false);
    report_losses(kLossReportInterval);
    const Clock::time_point retry_at = began + backoff(failures_);
    const auto wait = std::chrono::ceil<std::chrono::milliseconds>(retry_at - Clock::now());
    if (!stop.stop_requested())
      Log(LogTopic::sink).info("Reconnecting to the broker within ", std::max(wait, 0ms).count(), " ms");
    std::unique_lock lock(mutex_);
    changed_.wait_until(lock, stop, retry_at, [&] { return std::exchange(retry_now_, false); });
    failures_ = std::min(failures_ + 1, 100);
  }
  blocker.discard_signal();
}

void Outbox::log_in(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  const std::optional<Status> status = statuses_.for_login(Clock::now());
  lock.unlock();
  transport_->connect(status, stop);

  lock.lock();
  is_connected_ = true;
  has_outage_ = false;
  // The disconnections during a poison check count as one outage.
  if (dispatcher_.has_poison_check()) return;
  why_queued_.clear();
  const std::size_t queued = queue_.size();
  lock.unlock();
  warned_of_.clear();
  if (std::exchange(outage_, {}).empty()) return;
  listener_(Severity::info, concat("Connected, with ", counted(queued, "message"), " to send."));
  report_losses({});
}

// Disconnects and returns on a stop, or when a status needs a new login.
void Outbox::deliver(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    poll_spool();
    const std::optional<std::chrono::milliseconds> timeout = send_what_is_due();
    if (!timeout) break;
    acknowledge(transport_->exchange(*timeout));
    report_losses(kLossReportInterval);
  }
  std::unique_lock lock(mutex_);
  dispatcher_.lose_connection(false, Clock::now());
  // If the broker has not acknowledged our final status, the last will is closer to the truth.
  const bool orderly = !stop.stop_requested() || statuses_.is_settled();
  lock.unlock();
  transport_->disconnect(orderly);
}

// Returns how long to wait for the network, or nothing if a new login is due.
std::optional<std::chrono::milliseconds> Outbox::send_what_is_due() {
  std::unique_lock lock(mutex_);
  while (const std::optional<Status> status = statuses_.next(Clock::now())) {
    lock.unlock();
    Log(LogTopic::sink).debug("Publishing the state ", status->payload, " on ", status->topic);
    transport_->publish_status(*status);
    lock.lock();
  }
  if (statuses_.needs_login()) {
    return dispatcher_.has_any_in_flight() || statuses_.has_any_in_flight() ? std::optional(1000ms) : std::nullopt;
  }
  const std::uint64_t lost_before = counters_.lost;
  while (const std::optional<MessageQueue::Message> message = dispatcher_.next(Clock::now())) {
    lock.unlock();
    Log(LogTopic::sink).trace("Sending message ", message->id, " of ", message->size(), " bytes");
    transport_->send(message->id, *message->payload);
    lock.lock();
  }
  if (counters_.lost != lost_before) changed_.notify_all();
  return dispatcher_.is_pausing() ? 50ms : 1000ms;
}

void Outbox::acknowledge(const std::vector<Ack>& acks) {
  if (acks.empty()) return;
  for (const Ack& ack : acks) {
    if (ack.result != Ack::Result::accepted)
      Log(LogTopic::sink).debug("The broker did not accept a message: ", ack.reason);
  }
  std::set<std::string> warnings;
  std::unique_lock lock(mutex_);
  const Clock::time_point now = Clock::now();
  for (const Ack& ack : acks) {
    if (ack.id == Ack::kForStatus) {
      statuses_.acknowledge(ack.result, now);
      if (ack.result == Ack::Result::accepted || ack.result == Ack::Result::busy) continue;
      warnings.insert(
          concat("The broker refuses the camera's state (", ack.reason,
                 "). Other messages go on. Allow its topic there, or set state-topic= to another or to none."));
    } else if (dispatcher_.acknowledge(ack, now)) {
      why_queued_ = concat("The broker refuses messages for now (", ack.reason, "). Check its limits and rules.");
      warnings.insert(why_queued_ + " Messages are queued. Retrying.");
    } else {
      // The backoff is reset only now, since a broker may accept the login and then disconnect on every message.
      failures_ = 0;
      moved_at_ = now;
    }
  }
  if (queue_.size() == 0) why_queued_.clear();
  changed_.notify_all();
  lock.unlock();
  for (const std::string& text : warnings) {
    if (warned_of_.insert(text).second) listener_(Severity::warning, text);
  }
}

void Outbox::note_outage(const std::string& reason, bool hung_up) {
  Log(LogTopic::sink).info("There is no connection to the broker. ", reason);
  std::unique_lock lock(mutex_);
  is_connected_ = false;
  has_outage_ = true;
  why_queued_ = reason;
  dispatcher_.lose_connection(hung_up, Clock::now());
  if (hung_up && dispatcher_.has_poison_check()) {
    why_queued_ = "The broker hangs up on a message. Check its limit on a message's size, and its rules for the topic.";
  }
  if (hung_up && dispatcher_.wants_probe()) retry_now_ = true;
  changed_.notify_all();
  lock.unlock();
  if (std::exchange(outage_, reason) != reason)
    listener_(Severity::warning, reason + " Messages are queued. Retrying.");
}

void Outbox::report_losses(Clock::duration interval) {
  std::unique_lock lock(mutex_);
  if (counters_.lost == reported_lost_ || (reported_at_ && Clock::now() - *reported_at_ < interval)) return;
  const std::string text = concat("Lost ", counted(counters_.lost - reported_lost_, "message"), ", ", counters_.lost,
                                  " in all. ", counters_.why_lost);
  reported_lost_ = counters_.lost;
  reported_at_ = Clock::now();
  lock.unlock();
  listener_(Severity::warning, text);
}

}  // namespace gsttorch
