// Takes messages at once, and delivers them from a thread of its own, at least once.
#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

#include "engine/sinks/dispatcher.hpp"
#include "engine/sinks/status_board.hpp"

namespace gsttorch {

// Every message that was posted, or found in the spool, is in one of the first three counts.
struct Deliveries {
  std::uint64_t queued = 0;
  std::uint64_t delivered = 0;
  std::uint64_t lost = 0;
  std::uint64_t spooled = 0;  // Of those queued.
  bool connected = false;
  std::string why_lost;    // These two in sentences.
  std::string why_queued;  // Empty unless the broker is away or refuses.
};

// "1 message", "2 messages".
std::string counted(std::uint64_t count, std::string_view noun);

// Thread-safe.
class Outbox {
 public:
  enum class News : std::uint8_t { good, bad };
  enum class Overflow : std::uint8_t { drop, keep };
  enum class Wait : std::uint8_t { done, given_up, stalled };
  // Is told of outages and losses, in sentences, on any thread. No lock is held.
  using Listener = std::function<void(News, const std::string&)>;

  // Without a spool, events wait in memory alone. Throws Error for a spool that cannot be read.
  Outbox(std::unique_ptr<Transport> transport, MessageQueue::Bounds bounds, std::unique_ptr<Spool> spool,
         Listener listener);

  // These two never wait for the network. Whoever keeps the overflow should then await_room().
  void post(std::string payload, Worth worth, Overflow overflow);
  void set_status(Status status);

  // These two wait for as long as the queue moves, and stall once it has not for `patience`.
  Wait await_room(std::chrono::milliseconds patience, const std::stop_token& give_up);
  Wait drain(std::chrono::milliseconds patience, const std::stop_token& give_up);
  // Ends the thread and leaves the spool to the next start. It waits a few seconds at most, and no longer than
  // `patience` after the queue last moved.
  // Returns how many messages that loses. Nothing may be posted during it or afterwards.
  std::uint64_t close(std::chrono::milliseconds patience);

  Deliveries deliveries() const;

 private:
  using Clock = std::chrono::steady_clock;

  SpoolTicket keep_on_disk(std::string_view payload);
  void adopt_leftovers();
  void look_for_leftovers();
  Wait await(const std::function<bool()>& is_done, std::chrono::milliseconds patience, const std::stop_token& give_up);

  void serve(const std::stop_token& stop);
  void log_in(const std::stop_token& stop);
  void deliver(const std::stop_token& stop);
  std::optional<std::chrono::milliseconds> send_what_is_due();
  void settle(const std::vector<Receipt>& receipts);
  void note_outage(const std::string& reason, bool hung_up);
  // Of losses since the last report, if that is at least `interval` ago.
  void report_losses(Clock::duration interval);

  const std::unique_ptr<Transport> transport_;
  const Listener listener_;
  std::unique_ptr<Spool> spool_;
  std::atomic<bool> spool_is_failing_{false};

  mutable std::mutex mutex_;  // Comes before those of the spool's files.
  std::condition_variable_any changed_;
  MessageQueue queue_;
  Dispatcher::Tally tally_;
  Dispatcher dispatcher_{queue_, tally_};
  StatusBoard statuses_;
  bool is_connected_ = false;
  bool is_out_ = false;  // The latest connection, or attempt at one, has failed.
  bool spool_has_more_ = false;
  std::uint64_t left_in_spool_ = 0;
  std::string why_queued_;
  Clock::time_point moved_at_;  // When the queue was last empty, or a message last left it.
  bool retry_now_ = false;
  std::uint64_t reported_lost_ = 0;
  std::optional<Clock::time_point> reported_at_;

  // The thread's own.
  std::string outage_;
  std::set<std::string> warned_of_;  // In this connection.
  int failures_ = 0;
  Clock::time_point look_at_;

  std::jthread thread_;
};

}  // namespace gsttorch
