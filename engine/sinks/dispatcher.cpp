#include "engine/sinks/dispatcher.hpp"

#include "engine/core/backoff.hpp"
#include "engine/core/text.hpp"

namespace gsttorch {
namespace {

constexpr int kMostUnclearRefusals = 20;
constexpr int kHangUpsForEachProbe = 2;  // So one of them is the first message of its connection.
constexpr int kProbesToConvict = 3;
constexpr int kProbesInARow = 4;  // If they fail. The search then pauses, and goes on in ever longer strides.
// A trial takes seconds, so frames as large as this many that failed theirs get none, for a while.
constexpr std::size_t kFatalSizesToLearn = 3;
constexpr std::chrono::minutes kFatalSizesLast(1);

constexpr const char* kHangsUpOnThem =
    "The broker hangs up on them and takes others, as it would if they were too large. Raise its limit on a message's "
    "size, or set content=events.";

}  // namespace

std::optional<Dispatcher::Message> Dispatcher::next(Clock::time_point now) {
  if (trial_) return next_in_trial(*trial_, now);
  if (now >= retry_at_) due_.merge(refused_);
  if (in_flight_.size() >= window_) return std::nullopt;
  if (!due_.empty()) return launch(std::move(due_.extract(due_.begin()).mapped()));
  while (queue_.may_send_more()) {
    const std::optional<Message> message = queue_.take();
    if (!message) break;
    if (!is_known_too_large(*message, now)) return launch({*message});
    give_up(*message, kHangsUpOnThem);
  }
  return std::nullopt;
}

std::optional<Dispatcher::Message> Dispatcher::next_in_trial(Trial& trial, Clock::time_point now) {
  if (!in_flight_.empty() || now < trial.resume_at) return std::nullopt;
  if (std::exchange(trial.probe_is_due, false)) {
    if (const auto probe = take_probe(trial)) return launch({*probe});
  }
  const std::optional<Message> oldest = queue_.take();
  // A full queue may have dropped it.
  if (!oldest || oldest->id != trial.id) trial_.reset();
  return oldest ? std::optional(launch({*oldest})) : std::nullopt;
}

std::optional<Dispatcher::Message> Dispatcher::take_probe(const Trial& trial) {
  if (auto probe = queue_.take_smaller(search_.failed_size, std::max(search_.first_id, trial.id + 1))) return probe;
  search_ = {};
  return queue_.take_smaller(SIZE_MAX, trial.id + 1);
}

Dispatcher::Message Dispatcher::launch(Attempt attempt) {
  const std::uint64_t id = attempt.message.id;
  return in_flight_.emplace(id, std::move(attempt)).first->second.message;
}

bool Dispatcher::settle(const Receipt& receipt, Clock::time_point now) {
  using Verdict = Receipt::Verdict;
  auto entry = in_flight_.extract(receipt.id);
  if (!entry) return false;
  Attempt& attempt = entry.mapped();
  ++window_;
  if (trial_ && trial_->id == receipt.id) trial_.reset();
  if (receipt.verdict == Verdict::taken) {
    note_delivery(attempt.message, now);
    return false;
  }
  if (std::exchange(attempt.delivered_by_then, tally_.delivered) != tally_.delivered) ++attempt.refusals;
  // An event is worth keeping until someone has corrected the broker's rules.
  const bool goes_again = receipt.verdict == Verdict::busy ||
                          (receipt.verdict == Verdict::unclear && attempt.refusals < kMostUnclearRefusals) ||
                          (receipt.verdict == Verdict::forbidden && attempt.message.worth == Worth::event);
  if (!goes_again) {
    give_up(attempt.message, concat("The broker refuses them (", receipt.reason,
                                    "). Check its limits, and its rules for this user and topic."));
    return false;
  }
  if (refused_.empty()) {
    retry_at_ = now + backoff(fruitless_rounds_);
    fruitless_rounds_ = std::min(fruitless_rounds_ + 1, 100);
  }
  refused_.insert(std::move(entry));
  return true;
}

void Dispatcher::note_delivery(const Message& message, Clock::time_point now) {
  ++tally_.delivered;
  fruitless_rounds_ = 0;
  largest_delivered_ = std::max(largest_delivered_, message.size());
  fatal_sizes_.erase(fatal_sizes_.begin(), fatal_sizes_.upper_bound(largest_delivered_));
  if (trial_) {
    // One that came later may have been taken merely because time had passed.
    if (!trial_->follows_failed_probe) ++trial_->probes_taken;
    trial_->resume_at = now + backoff(0);
  } else {
    search_ = {};
  }
  queue_.settle(message.id);
}

void Dispatcher::lose_connection(bool hung_up, Clock::time_point now) {
  if (hung_up && !in_flight_.empty()) window_ = 1;
  if (hung_up && in_flight_.size() == 1) judge(in_flight_.begin()->second.message, now);
  in_flight_.clear();
  refused_.clear();
  due_.clear();
  queue_.take_back();
}

void Dispatcher::judge(const Message& message, Clock::time_point now) {
  Trial& trial = trial_ ? *trial_ : trial_.emplace(Trial{message.id});
  if (message.id != trial.id) {
    const int failures = std::min(search_.failures + 1, 4 * kProbesInARow);
    search_ = {failures, message.size(), message.id + (std::uint64_t{1} << std::max(failures - kProbesInARow, 0))};
    trial.probe_is_due = failures % kProbesInARow != 0;
    trial.follows_failed_probe = true;
    return;
  }
  trial.follows_failed_probe = false;
  if (++trial.hang_ups % kHangUpsForEachProbe != 0) return;
  if (trial.probes_taken < kProbesToConvict) {
    trial.probe_is_due = true;
  } else {
    trial_.reset();
    if (message.size() > largest_delivered_) fatal_sizes_.insert(message.size());
    fatal_sizes_expire_at_ = now + kFatalSizesLast;
    give_up(message, kHangsUpOnThem);
  }
}

bool Dispatcher::is_known_too_large(const Message& message, Clock::time_point now) {
  if (now > fatal_sizes_expire_at_) fatal_sizes_.clear();
  return message.worth == Worth::frame && fatal_sizes_.size() >= kFatalSizesToLearn &&
         message.size() >= *std::next(fatal_sizes_.begin(), kFatalSizesToLearn - 1);
}

void Dispatcher::give_up(const Message& message, std::string why) {
  ++tally_.lost;
  tally_.why_lost = std::move(why);
  queue_.settle(message.id);
}

}  // namespace gsttorch
