#include "engine/sinks/dispatcher.hpp"

#include "engine/core/backoff.hpp"
#include "engine/core/text.hpp"

namespace gsttorch {
namespace {

constexpr int kMaxUnclearRefusals = 20;
constexpr int kHangUpsForEachProbe = 2;  // With two, one of the tries is the first message of its connection.
constexpr int kProbesToConfirm = 3;
constexpr int kProbesInARow = 4;  // After this many failed probes the search pauses, and then skips ever more messages.
// A poison check takes seconds. After this many have failed, frame messages of their size are dropped unchecked for a
// while.
constexpr std::size_t kRejectedSizesToLearn = 3;
constexpr std::chrono::minutes kRejectedSizesLifetime(1);

constexpr const char* kHangsUpOnThem =
    "The broker hangs up on them and takes others, as it would if they were too large. Raise its limit on a message's "
    "size, or set masks=false or content=events.";

}  // namespace

std::optional<Dispatcher::Message> Dispatcher::next(Clock::time_point now) {
  if (poison_check_) return next_in_poison_check(*poison_check_, now);
  if (now >= retry_at_) due_.merge(refused_);
  if (in_flight_.size() >= window_) return std::nullopt;
  if (!due_.empty()) return put_in_flight(std::move(due_.extract(due_.begin()).mapped()));
  while (queue_.may_send_more()) {
    const std::optional<Message> message = queue_.take();
    if (!message) break;
    if (!is_known_too_large(*message, now)) return put_in_flight({*message});
    drop(*message, kHangsUpOnThem);
  }
  return std::nullopt;
}

std::optional<Dispatcher::Message> Dispatcher::next_in_poison_check(PoisonCheck& check, Clock::time_point now) {
  if (!in_flight_.empty() || now < check.resume_at) return std::nullopt;
  if (std::exchange(check.probe_is_due, false)) {
    if (const auto probe = take_probe(check)) return put_in_flight({*probe});
  }
  const std::optional<Message> oldest = queue_.take();
  // A full queue may have dropped the suspected message.
  if (!oldest || oldest->id != check.id) poison_check_.reset();
  return oldest ? std::optional(put_in_flight({*oldest})) : std::nullopt;
}

std::optional<Dispatcher::Message> Dispatcher::take_probe(const PoisonCheck& check) {
  if (auto probe = queue_.take_smaller(search_.failed_size, std::max(search_.first_id, check.id + 1))) return probe;
  search_ = {};
  return queue_.take_smaller(SIZE_MAX, check.id + 1);
}

Dispatcher::Message Dispatcher::put_in_flight(Attempt attempt) {
  const std::uint64_t id = attempt.message.id;
  return in_flight_.emplace(id, std::move(attempt)).first->second.message;
}

bool Dispatcher::acknowledge(const Ack& ack, Clock::time_point now) {
  using Result = Ack::Result;
  auto entry = in_flight_.extract(ack.id);
  if (!entry) return false;
  Attempt& attempt = entry.mapped();
  ++window_;
  if (poison_check_ && poison_check_->id == ack.id) poison_check_.reset();
  if (ack.result == Result::accepted) {
    note_delivery(attempt.message, now);
    return false;
  }
  if (std::exchange(attempt.delivered_by_then, counters_.delivered) != counters_.delivered) ++attempt.refusals;
  // An event is worth keeping until someone has corrected the broker's rules.
  const bool is_retried = ack.result == Result::busy ||
                          (ack.result == Result::unclear && attempt.refusals < kMaxUnclearRefusals) ||
                          (ack.result == Result::forbidden && attempt.message.priority == MessagePriority::event);
  if (!is_retried) {
    drop(attempt.message, concat("The broker refuses them (", ack.reason,
                                 "). Check its limits, and its rules for this user and topic."));
    return false;
  }
  if (refused_.empty()) {
    retry_at_ = now + backoff(failed_rounds_);
    failed_rounds_ = std::min(failed_rounds_ + 1, 100);
  }
  refused_.insert(std::move(entry));
  return true;
}

void Dispatcher::note_delivery(const Message& message, Clock::time_point now) {
  ++counters_.delivered;
  failed_rounds_ = 0;
  largest_delivered_ = std::max(largest_delivered_, message.size());
  rejected_sizes_.erase(rejected_sizes_.begin(), rejected_sizes_.upper_bound(largest_delivered_));
  if (poison_check_) {
    // A probe after a failed one does not count, since the broker may have accepted it only because time had passed.
    if (!poison_check_->follows_failed_probe) ++poison_check_->probes_taken;
    poison_check_->resume_at = now + backoff(0);
  } else {
    search_ = {};
  }
  queue_.remove(message.id);
}

void Dispatcher::lose_connection(bool hung_up, Clock::time_point now) {
  if (hung_up && !in_flight_.empty()) window_ = 1;
  if (hung_up && in_flight_.size() == 1) record_hang_up(in_flight_.begin()->second.message, now);
  in_flight_.clear();
  refused_.clear();
  due_.clear();
  queue_.requeue();
}

void Dispatcher::record_hang_up(const Message& message, Clock::time_point now) {
  PoisonCheck& check = poison_check_ ? *poison_check_ : poison_check_.emplace(PoisonCheck{message.id});
  if (message.id != check.id) {
    const int failures = std::min(search_.failures + 1, 4 * kProbesInARow);
    search_ = {failures, message.size(), message.id + (std::uint64_t{1} << std::max(failures - kProbesInARow, 0))};
    check.probe_is_due = failures % kProbesInARow != 0;
    check.follows_failed_probe = true;
    return;
  }
  check.follows_failed_probe = false;
  if (++check.hang_ups % kHangUpsForEachProbe != 0) return;
  if (check.probes_taken < kProbesToConfirm) {
    check.probe_is_due = true;
  } else {
    poison_check_.reset();
    if (message.size() > largest_delivered_) rejected_sizes_.insert(message.size());
    rejected_sizes_expire_at_ = now + kRejectedSizesLifetime;
    drop(message, kHangsUpOnThem);
  }
}

bool Dispatcher::is_known_too_large(const Message& message, Clock::time_point now) {
  if (now > rejected_sizes_expire_at_) rejected_sizes_.clear();
  return message.priority == MessagePriority::frame && rejected_sizes_.size() >= kRejectedSizesToLearn &&
         message.size() >= *std::next(rejected_sizes_.begin(), kRejectedSizesToLearn - 1);
}

void Dispatcher::drop(const Message& message, std::string why) {
  ++counters_.lost;
  counters_.why_lost = std::move(why);
  queue_.remove(message.id);
}

}  // namespace gsttorch
