#pragma once

#include <set>

#include "engine/sinks/message_queue.hpp"
#include "engine/sinks/transport.hpp"

namespace gsttorch {

// Decides which of a queue's messages goes next, which go again, and which the broker will never take. It is told the
// time, and does no waiting. Not thread-safe.
//
// A broker without MQTT 5 refuses a message by hanging up, which looks like an outage. So a message that was alone in
// flight then is put on trial: it is given up only if the broker takes other messages, the probes, between its tries.
class Dispatcher {
 public:
  using Clock = std::chrono::steady_clock;
  using Message = MessageQueue::Message;

  struct Tally {
    std::uint64_t delivered = 0;
    std::uint64_t lost = 0;
    std::string why_lost;  // Of the latest loss, in sentences.
  };

  Dispatcher(MessageQueue& queue, Tally& tally) : queue_(queue), tally_(tally) {}

  // It is then in flight.
  std::optional<Message> next(Clock::time_point now);
  // Returns true if the message will go again.
  bool settle(const Receipt& receipt, Clock::time_point now);
  // All that was in flight waits again. `hung_up` is whether a message may be the cause.
  void lose_connection(bool hung_up, Clock::time_point now);

  bool has_any_in_flight() const { return !in_flight_.empty(); }
  // Whether next() may give a message merely because time has passed.
  bool is_pausing() const { return trial_ || !refused_.empty(); }
  bool has_trial() const { return trial_.has_value(); }
  // A pause before a probe would let a broker that limits our rate pass for one that refuses the message on trial.
  bool wants_probe() const { return trial_ && trial_->probe_is_due && queue_.size() > 1; }

 private:
  struct Attempt {
    Message message;
    int refusals = 0;  // Those between which the broker took other messages.
    std::uint64_t delivered_by_then = 0;
  };
  // For a message that the broker takes. Those behind the one on trial are often just as bad.
  struct Search {
    int failures = 0;
    std::size_t failed_size = SIZE_MAX;
    std::uint64_t first_id = 0;
  };
  struct Trial {
    std::uint64_t id = 0;
    int hang_ups = 0;
    int probes_taken = 0;
    bool probe_is_due = false;
    bool follows_failed_probe = false;
    Clock::time_point resume_at;
  };
  using Attempts = std::map<std::uint64_t, Attempt>;

  std::optional<Message> next_in_trial(Trial& trial, Clock::time_point now);
  std::optional<Message> take_probe(const Trial& trial);
  Message launch(Attempt attempt);
  void note_delivery(const Message& message, Clock::time_point now);
  void judge(const Message& message, Clock::time_point now);
  bool is_known_too_large(const Message& message, Clock::time_point now);
  void give_up(const Message& message, std::string why);

  MessageQueue& queue_;
  Tally& tally_;

  Attempts in_flight_;
  std::size_t window_ = UINT16_MAX;  // The most in flight. It starts again from one after a hang-up.

  // Refused messages go again together, in their order. They stay under way, so new ones soon wait behind them.
  Attempts refused_;
  Attempts due_;
  Clock::time_point retry_at_;
  int fruitless_rounds_ = 0;

  std::optional<Trial> trial_;
  Search search_;  // It goes on through trials that follow each other.
  std::size_t largest_delivered_ = 0;
  std::multiset<std::size_t> fatal_sizes_;  // Of messages that failed their trial and were larger than that.
  Clock::time_point fatal_sizes_expire_at_;
};

}  // namespace gsttorch
