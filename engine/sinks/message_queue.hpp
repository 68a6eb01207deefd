#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "engine/sinks/spool.hpp"

namespace gsttorch {

// A full queue drops messages of the lower priority first.
enum class MessagePriority : std::uint8_t { frame, event };

// The messages that a broker has not confirmed. Not thread-safe.
class MessageQueue {
 public:
  struct Bounds {
    std::size_t messages = 0;  // Spooled events do not count.
    std::size_t bytes = std::size_t{64} << 20;
  };
  struct Message {
    std::uint64_t id = 0;
    MessagePriority priority = MessagePriority::frame;
    std::shared_ptr<const std::string> payload;
    SpoolEntry spool_entry;

    std::size_t size() const { return payload->size(); }
  };

  explicit MessageQueue(Bounds bounds) : bounds_(bounds) {}

  // This may take the queue past its bounds.
  void push(std::string payload, MessagePriority priority, SpoolEntry spool_entry = {});
  // Drops waiting messages until the bounds hold, lowest priority and oldest first. Returns how many it dropped.
  std::uint64_t trim();
  // Returns the oldest waiting message, and counts it as in flight.
  std::optional<Message> take();
  // Does the same from `first_id` on, and prefers a message that is well under `size`.
  std::optional<Message> take_smaller(std::size_t size, std::uint64_t first_id);
  // Removes a message in flight, also from the spool.
  void remove(std::uint64_t id);
  // Puts the messages in flight back among the waiting ones, in their old order.
  void requeue();
  // Removes all messages from memory. The spool keeps its own.
  void clear() { *this = MessageQueue(bounds_); }

  std::size_t size() const { return size_; }
  std::size_t spooled() const { return spooled_; }
  std::size_t free_bytes() const { return bounds_.bytes - std::min(bytes_, bounds_.bytes); }
  bool is_full() const { return size_ - spooled_ >= bounds_.messages || free_bytes() == 0; }
  // Messages in flight cannot be dropped to make room for events, so they get only a share of the queue.
  bool may_send_more() const {
    return in_flight_.size() < std::clamp<std::size_t>(bounds_.messages / 4, 1, kMaxInFlight);
  }

 private:
  // This is enough to fill a high-latency link, and little to send twice after an outage.
  static constexpr std::size_t kMaxInFlight = 128;
  static constexpr std::size_t kSpooledRank = 2;

  using Messages = std::map<std::uint64_t, Message>;

  Messages& waiting_like(const Message& message) {
    return waiting_[message.spool_entry ? kSpooledRank : static_cast<std::size_t>(message.priority)];
  }
  template <class Test>
  std::optional<Message> take_oldest(const Test& suits);
  void forget(const Message& message);

  Bounds bounds_;
  std::array<Messages, kSpooledRank + 1> waiting_;  // The lowest rank is dropped first.
  Messages in_flight_;
  std::size_t size_ = 0;
  std::size_t spooled_ = 0;
  std::size_t bytes_ = 0;
  std::uint64_t next_id_ = 0;
};

}  // namespace gsttorch
