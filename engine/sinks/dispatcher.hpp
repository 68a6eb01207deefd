#pragma once

#include <set>

#include "engine/sinks/message_queue.hpp"
#include "engine/sinks/transport.hpp"

namespace gsttorch {

// Decides which message of a queue is sent next, which are retried, and which the broker will never accept. The caller
// passes in the time, and nothing here waits. Not thread-safe.
//
// A broker without MQTT 5 refuses a message by closing the connection, which looks like an outage. A message that was
// alone in flight at that moment is therefore checked for being a poison message. It is dropped only if the broker
// accepts other messages, the probes, between its retries.
class Dispatcher {
 public:
  using Clock = std::chrono::steady_clock;
  using Message = MessageQueue::Message;

  struct Counters {
    std::uint64_t delivered = 0;
    std::uint64_t lost = 0;
    std::string why_lost;  // This explains the latest loss to the user.
  };

  Dispatcher(MessageQueue& queue, Counters& counters) : queue_(queue), counters_(counters) {}

  // Returns the next message to send, and counts it as in flight.
  std::optional<Message> next(Clock::time_point now);
  // Returns true if the message will be retried.
  bool acknowledge(const Ack& ack, Clock::time_point now);
  // Requeues every message in flight. `hung_up` says whether a message may have caused the loss.
  void lose_connection(bool hung_up, Clock::time_point now);

  bool has_any_in_flight() const { return !in_flight_.empty(); }
  // Whether next() may give a message merely because time has passed.
  bool is_pausing() const { return poison_check_ || !refused_.empty(); }
  bool has_poison_check() const { return poison_check_.has_value(); }
  // A probe must follow at once. After a pause, a broker that limits our rate would seem to refuse the suspected
  // message.
  bool wants_probe() const { return poison_check_ && poison_check_->probe_is_due && queue_.size() > 1; }

 private:
  struct Attempt {
    Message message;
    int refusals = 0;  // A refusal counts only if the broker has accepted other messages since the last one.
    std::uint64_t delivered_by_then = 0;
  };
  // The state of the search for a probe that the broker accepts. The next messages are often poison too.
  struct Search {
    int failures = 0;
    std::size_t failed_size = SIZE_MAX;
    std::uint64_t first_id = 0;
  };
  struct PoisonCheck {
    std::uint64_t id = 0;
    int hang_ups = 0;
    int probes_taken = 0;
    bool probe_is_due = false;
    bool follows_failed_probe = false;
    Clock::time_point resume_at;
  };
  using Attempts = std::map<std::uint64_t, Attempt>;

  std::optional<Message> next_in_poison_check(PoisonCheck& check, Clock::time_point now);
  std::optional<Message> take_probe(const PoisonCheck& check);
  Message put_in_flight(Attempt attempt);
  void note_delivery(const Message& message, Clock::time_point now);
  void record_hang_up(const Message& message, Clock::time_point now);
  bool is_known_too_large(const Message& message, Clock::time_point now);
  void drop(const Message& message, std::string why);

  MessageQueue& queue_;
  Counters& counters_;

  Attempts in_flight_;
  std::size_t window_ = UINT16_MAX;  // The limit on messages in flight. It restarts from one after a hang-up.

  // Refused messages are retried together and in order. The queue still counts them as in flight, which holds new ones
  // back.
  Attempts refused_;
  Attempts due_;
  Clock::time_point retry_at_;
  int failed_rounds_ = 0;

  std::optional<PoisonCheck> poison_check_;
  Search search_;  // The search carries over from one poison check to the next.
  std::size_t largest_delivered_ = 0;
  // These are the sizes of poison messages that were larger than any delivered one.
  std::multiset<std::size_t> rejected_sizes_;
  Clock::time_point rejected_sizes_expire_at_;
};

}  // namespace gsttorch
