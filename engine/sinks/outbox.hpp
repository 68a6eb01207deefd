// Queues messages without blocking, and delivers each at least once from its own thread.
#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

#include "engine/sinks/dispatcher.hpp"
#include "engine/sinks/status_queue.hpp"

namespace gsttorch {

// Every message that was posted, or found in the spool, is in one of the first three counts.
struct DeliveryStats {
  std::uint64_t queued = 0;
  std::uint64_t delivered = 0;
  std::uint64_t lost = 0;
  std::uint64_t spooled = 0;  // These are part of `queued`.
  bool connected = false;
  std::string why_lost;    // This and the next are sentences for the user.
  std::string why_queued;  // Empty unless the broker is away or refuses.
};

// Returns "1 message" or "2 messages".
std::string counted(std::uint64_t count, std::string_view noun);

// Thread-safe.
class Outbox {
 public:
  enum class Severity : std::uint8_t { info, warning };
  enum class Overflow : std::uint8_t { drop, keep };
  enum class Wait : std::uint8_t { done, cancelled, stalled };
  // The listener receives sentences about outages and losses, on any thread and with no lock held.
  using Listener = std::function<void(Severity, const std::string&)>;

  // Without a spool, events wait in memory alone. Throws Error for a spool that cannot be read.
  Outbox(std::unique_ptr<Transport> transport, MessageQueue::Bounds bounds, std::unique_ptr<Spool> spool,
         Listener listener);

  // These two never wait for the network. A caller that passes Overflow::keep should then call await_room().
  void post(std::string payload, MessagePriority priority, Overflow overflow);
  void set_status(Status status);

  // These two wait while the queue makes progress, and return `stalled` once it has made none for `timeout`.
  Wait await_room(std::chrono::milliseconds timeout, const std::stop_token& cancel);
  Wait drain(std::chrono::milliseconds timeout, const std::stop_token& cancel);
  // Ends the thread, leaves the spool for the next start, and returns how many messages are lost. It waits a few
  // seconds at most, and no longer than `timeout` after the queue last made progress. Nothing may be posted during the
  // call or after it.
  std::uint64_t close(std::chrono::milliseconds timeout);

  DeliveryStats delivery_stats() const;

 private:
  using Clock = std::chrono::steady_clock;

  SpoolEntry keep_on_disk(std::string_view payload);
  void recover_spool();
  void poll_spool();
  Wait await(const std::function<bool()>& is_done, std::chrono::milliseconds timeout, const std::stop_token& cancel);

  void serve(const std::stop_token& stop);
  void log_in(const std::stop_token& stop);
  void deliver(const std::stop_token& stop);
  std::optional<std::chrono::milliseconds> send_what_is_due();
  void acknowledge(const std::vector<Ack>& acks);
  void note_outage(const std::string& reason, bool hung_up);
  // Reports new losses, if the last report is at least `interval` old.
  void report_losses(Clock::duration interval);

  const std::unique_ptr<Transport> transport_;
  const Listener listener_;
  std::unique_ptr<Spool> spool_;
  std::atomic<bool> spool_is_failing_{false};

  mutable std::mutex mutex_;  // Lock it before a spool file's mutex.
  std::condition_variable_any changed_;
  MessageQueue queue_;
  Dispatcher::Counters counters_;
  Dispatcher dispatcher_{queue_, counters_};
  StatusQueue statuses_;
  bool is_connected_ = false;
  bool has_outage_ = false;  // The latest connection, or attempt at one, has failed.
  bool spool_has_more_ = false;
  std::uint64_t left_in_spool_ = 0;
  std::string why_queued_;
  Clock::time_point moved_at_;  // When the queue was last empty, or a message last left it.
  bool retry_now_ = false;
  std::uint64_t reported_lost_ = 0;
  std::optional<Clock::time_point> reported_at_;

  // Only the delivery thread uses these.
  std::string outage_;
  std::set<std::string> warned_of_;  // It is cleared for each connection.
  int failures_ = 0;
  Clock::time_point poll_spool_at_;

  std::jthread thread_;
};

}  // namespace gsttorch
