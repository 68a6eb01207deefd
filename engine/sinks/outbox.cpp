#include "engine/sinks/outbox.hpp"

#include <utility>

#include "engine/core/backoff.hpp"
#include "engine/core/error.hpp"
#include "engine/core/text.hpp"

namespace gsttorch {
namespace {

using namespace std::chrono_literals;

constexpr auto kBetweenLossReports = 10s;
constexpr auto kLongestClose = 5s;
// Another process that publishes to the same address may end at any time.
constexpr auto kBetweenLooksAtSpool = 5s;

}  // namespace

std::string counted(std::uint64_t count, std::string_view noun) {
  return concat(count, ' ', noun, count == 1 ? "" : "s");
}

Outbox::Outbox(std::unique_ptr<Transport> transport, MessageQueue::Bounds bounds, std::unique_ptr<Spool> spool,
               Listener listener)
    : transport_(std::move(transport)), listener_(std::move(listener)), spool_(std::move(spool)), queue_(bounds) {
  if (spool_) adopt_leftovers();
  thread_ = std::jthread([this](const std::stop_token& stop) { serve(stop); });
}

void Outbox::post(std::string payload, Worth worth, Overflow overflow) {
  SpoolTicket ticket = worth == Worth::event && spool_ ? keep_on_disk(payload) : SpoolTicket();
  std::unique_lock lock(mutex_);
  if (queue_.size() == 0) moved_at_ = Clock::now();
  queue_.push(std::move(payload), worth, std::move(ticket));
  if (const std::uint64_t dropped = overflow == Overflow::drop ? queue_.trim() : 0; dropped > 0) {
    tally_.lost += dropped;
    tally_.why_lost = "The queue is full. Check the broker, raise queue-size, or set content=events.";
  }
  lock.unlock();
  transport_->wake();
  report_losses(kBetweenLossReports);
}

void Outbox::set_status(Status status) {
  std::unique_lock lock(mutex_);
  if (queue_.size() == 0) moved_at_ = Clock::now();
  statuses_.set(std::move(status), is_connected_);
  lock.unlock();
  transport_->wake();
}

SpoolTicket Outbox::keep_on_disk(std::string_view payload) {
  try {
    SpoolTicket ticket = spool_->add(payload);
    spool_is_failing_ = false;
    return ticket;
  } catch (const Error& problem) {
    if (!spool_is_failing_.exchange(true)) listener_(News::bad, concat(problem.what(), " Events wait in memory."));
    return {};
  }
}

void Outbox::adopt_leftovers() {
  look_at_ = Clock::now() + kBetweenLooksAtSpool;
  std::unique_lock lock(mutex_);
  const std::size_t room = queue_.free_bytes();
  lock.unlock();
  Spool::Leftovers found = spool_->adopt(room);
  lock.lock();
  if (!found.events.empty()) moved_at_ = Clock::now();
  for (auto& [payload, ticket] : found.events) queue_.push(std::move(payload), Worth::event, std::move(ticket));
  spool_has_more_ = found.has_more;
  changed_.notify_all();
  lock.unlock();
  if (!found.events.empty()) {
    listener_(News::good, concat("Sending ", counted(found.events.size(), "event"), " that an earlier run left."));
  }
  if (found.damaged > 0) {
    listener_(News::bad, concat("Skipped ", counted(found.damaged, "damaged record"),
                                " of the spool. A crash or a power cut may leave one."));
  }
}

void Outbox::look_for_leftovers() {
  std::unique_lock lock(mutex_);
  if (!spool_ || queue_.spooled() > 0 || (!spool_has_more_ && Clock::now() < look_at_)) return;
  lock.unlock();
  try {
    adopt_leftovers();
  } catch (const Error& problem) {
    if (warned_of_.insert(problem.what()).second) listener_(News::bad, problem.what());
    lock.lock();
    spool_has_more_ = false;
    changed_.notify_all();
  }
}

Outbox::Wait Outbox::await_room(std::chrono::milliseconds patience, const std::stop_token& give_up) {
  return await([&] { return !queue_.is_full(); }, patience, give_up);
}

Outbox::Wait Outbox::drain(std::chrono::milliseconds patience, const std::stop_token& give_up) {
  const Wait outcome = await([&] { return queue_.size() == 0 && !spool_has_more_; }, patience, give_up);
  report_losses({});
  return outcome;
}

Outbox::Wait Outbox::await(const std::function<bool()>& is_done, std::chrono::milliseconds patience,
                           const std::stop_token& give_up) {
  std::unique_lock lock(mutex_);
  if (is_done()) return Wait::done;
  retry_now_ = !is_connected_;
  changed_.notify_all();
  const Clock::time_point began = Clock::now();
  const auto deadline = [&] { return std::max(began, moved_at_) + patience; };
  while (!changed_.wait_until(lock, give_up, deadline(), is_done)) {
    if (give_up.stop_requested()) return Wait::given_up;
    if (Clock::now() >= deadline()) return Wait::stalled;
  }
  return Wait::done;
}

std::uint64_t Outbox::close(std::chrono::milliseconds patience) {
  std::unique_lock lock(mutex_);
  // A pipeline stops its elements one by one, so a silent broker must not cost each of them the whole wait.
  const auto is_over = [&] { return (queue_.size() == 0 && statuses_.is_settled()) || is_out_; };
  const Clock::time_point latest = Clock::now() + kLongestClose;
  for (Clock::time_point deadline = moved_at_ + patience; Clock::now() < deadline;) {
    if (changed_.wait_until(lock, deadline, is_over) || queue_.size() == queue_.spooled()) break;
    deadline = std::min(moved_at_ + patience, latest);
  }
  lock.unlock();
  thread_ = {};
  spool_.reset();  // While its files are open, so that it can still sync them.
  report_losses({});

  lock.lock();
  is_connected_ = false;
  dispatcher_.lose_connection(false, Clock::now());
  left_in_spool_ += queue_.spooled();
  const std::uint64_t lost = queue_.size() - queue_.spooled();
  queue_.clear();
  tally_.lost += lost;
  if (lost > 0) tally_.why_lost = "The element was stopped before the broker had taken them.";
  lock.unlock();
  report_losses({});
  return lost;
}

Deliveries Outbox::deliveries() const {
  const std::scoped_lock lock(mutex_);
  return {.queued = queue_.size() + left_in_spool_,
          .delivered = tally_.delivered,
          .lost = tally_.lost,
          .spooled = queue_.spooled() + left_in_spool_,
          .connected = is_connected_,
          .why_lost = tally_.why_lost,
          .why_queued = why_queued_};
}

void Outbox::serve(const std::stop_token& stop) {
  // A write to a closed socket would otherwise end the host process.
  const WriteSignalShield shield;
  const std::stop_callback wake_on_stop(stop, [&] { transport_->wake(); });
  while (!stop.stop_requested()) {
    // NOLINTNEXTLINE(clang-analyzer-deadcode.DeadStores): it is read after an exception.
    const Clock::time_point began = Clock::now();
    try {
      log_in(stop);
      deliver(stop);
      continue;
    } catch (const HungUp& problem) {
      note_outage(problem.what(), true);
    } catch (const std::exception& problem) {
      if (!stop.stop_requested()) note_outage(problem.what(), false);
    }
    transport_->disconnect(false);
    report_losses(kBetweenLossReports);
    std::unique_lock lock(mutex_);
    changed_.wait_until(lock, stop, began + backoff(failures_), [&] { return std::exchange(retry_now_, false); });
    failures_ = std::min(failures_ + 1, 100);
  }
  shield.discard_signal();
}

void Outbox::log_in(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  const std::optional<Status> status = statuses_.for_login(Clock::now());
  lock.unlock();
  transport_->connect(status, stop);

  lock.lock();
  is_connected_ = true;
  is_out_ = false;
  // The hang-ups of a trial are one outage.
  if (dispatcher_.has_trial()) return;
  why_queued_.clear();
  const std::size_t queued = queue_.size();
  lock.unlock();
  warned_of_.clear();
  if (std::exchange(outage_, {}).empty()) return;
  listener_(News::good, concat("Connected, with ", counted(queued, "message"), " to send."));
  report_losses({});
}

// Returns, having disconnected, on a stop or when a status needs another login.
void Outbox::deliver(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    look_for_leftovers();
    const std::optional<std::chrono::milliseconds> patience = send_what_is_due();
    if (!patience) break;
    settle(transport_->exchange(*patience));
    report_losses(kBetweenLossReports);
  }
  std::unique_lock lock(mutex_);
  dispatcher_.lose_connection(false, Clock::now());
  // If the broker has not confirmed our last word, its last will is nearer the truth.
  const bool orderly = !stop.stop_requested() || statuses_.is_settled();
  lock.unlock();
  transport_->disconnect(orderly);
}

// Returns how long the network may then be waited for, or nothing if it is time for another login.
std::optional<std::chrono::milliseconds> Outbox::send_what_is_due() {
  std::unique_lock lock(mutex_);
  while (const std::optional<Status> status = statuses_.next(Clock::now())) {
    lock.unlock();
    transport_->announce(*status);
    lock.lock();
  }
  if (statuses_.needs_login()) {
    return dispatcher_.has_any_in_flight() || statuses_.has_any_in_flight() ? std::optional(1000ms) : std::nullopt;
  }
  const std::uint64_t lost_before = tally_.lost;
  while (const std::optional<MessageQueue::Message> message = dispatcher_.next(Clock::now())) {
    lock.unlock();
    transport_->send(message->id, *message->payload);
    lock.lock();
  }
  if (tally_.lost != lost_before) changed_.notify_all();
  return dispatcher_.is_pausing() ? 50ms : 1000ms;
}

void Outbox::settle(const std::vector<Receipt>& receipts) {
  if (receipts.empty()) return;
  std::set<std::string> warnings;
  std::unique_lock lock(mutex_);
  const Clock::time_point now = Clock::now();
  for (const Receipt& receipt : receipts) {
    if (receipt.id == Receipt::kForStatus) {
      statuses_.settle(receipt.verdict, now);
      if (receipt.verdict == Receipt::Verdict::taken || receipt.verdict == Receipt::Verdict::busy) continue;
      warnings.insert(
          concat("The broker refuses the camera's state (", receipt.reason,
                 "). Other messages go on. Allow its topic there, or set state-topic= to another or to none."));
    } else if (dispatcher_.settle(receipt, now)) {
      why_queued_ = concat("The broker refuses messages for now (", receipt.reason, "). Check its limits and rules.");
      warnings.insert(why_queued_ + " Messages are queued. Retrying.");
    } else {
      // Only now, since a broker may let us in and then hang up on every message.
      failures_ = 0;
      moved_at_ = now;
    }
  }
  if (queue_.size() == 0) why_queued_.clear();
  changed_.notify_all();
  lock.unlock();
  for (const std::string& text : warnings) {
    if (warned_of_.insert(text).second) listener_(News::bad, text);
  }
}

void Outbox::note_outage(const std::string& reason, bool hung_up) {
  std::unique_lock lock(mutex_);
  is_connected_ = false;
  is_out_ = true;
  why_queued_ = reason;
  dispatcher_.lose_connection(hung_up, Clock::now());
  if (hung_up && dispatcher_.has_trial()) {
    why_queued_ = "The broker hangs up on a message. Check its limit on a message's size, and its rules for the topic.";
  }
  if (hung_up && dispatcher_.wants_probe()) retry_now_ = true;
  changed_.notify_all();
  lock.unlock();
  if (std::exchange(outage_, reason) != reason) listener_(News::bad, reason + " Messages are queued. Retrying.");
}

void Outbox::report_losses(Clock::duration interval) {
  std::unique_lock lock(mutex_);
  if (tally_.lost == reported_lost_ || (reported_at_ && Clock::now() - *reported_at_ < interval)) return;
  const std::string text = concat("Lost ", counted(tally_.lost - reported_lost_, "message"), ", ", tally_.lost,
                                  " in all. ", tally_.why_lost);
  reported_lost_ = tally_.lost;
  reported_at_ = Clock::now();
  lock.unlock();
  listener_(News::bad, text);
}

}  // namespace gsttorch
