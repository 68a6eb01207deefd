#pragma once

#include <deque>

#include "engine/sinks/transport.hpp"

namespace gsttorch {

// The status changes that a broker has not yet acknowledged. Not thread-safe.
class StatusQueue {
 public:
  using Clock = std::chrono::steady_clock;

  // During an outage, only the latest status of a topic is kept.
  void set(Status status, bool connected) {
    if (!connected && !pending_.empty() && pending_.back().topic == status.topic) pending_.pop_back();
    pending_.push_back(std::move(status));
  }

  // Returns the status with which a new connection starts.
  const std::optional<Status>& for_login(Clock::time_point now) {
    if (!pending_.empty()) advance();
    unconfirmed_ = current_ ? 1 : 0;
    repeat_at_ = now + kRepeatAfterLogin;
    return current_;
  }

  // The last will is given at the login, so a new topic needs a new connection.
  bool needs_login() const { return !pending_.empty() && (!current_ || pending_.front().topic != current_->topic); }

  std::optional<Status> next(Clock::time_point now) {
    if (!current_ || needs_login() || (pending_.empty() && now < repeat_at_)) return std::nullopt;
    if (pending_.empty()) {
      repeat_at_ = Clock::time_point::max();
    } else {
      advance();
    }
    ++unconfirmed_;
    return current_;
  }

  void acknowledge(Ack::Result result, Clock::time_point now) {
    --unconfirmed_;
    if (result == Ack::Result::busy) repeat_at_ = now + kRepeatAfterBusy;
  }

  bool has_any_in_flight() const { return unconfirmed_ > 0; }
  bool is_settled() const { return pending_.empty() && unconfirmed_ == 0; }

 private:
  // The status is repeated, because after a power cut the broker may publish the previous process's last will this
  // late.
  static constexpr std::chrono::seconds kRepeatAfterLogin{30};
  static constexpr std::chrono::seconds kRepeatAfterBusy{1};

  void advance() {
    current_ = std::move(pending_.front());
    pending_.pop_front();
  }

  std::deque<Status> pending_;
  std::optional<Status> current_;
  int unconfirmed_ = 0;
  Clock::time_point repeat_at_;
};

}  // namespace gsttorch
