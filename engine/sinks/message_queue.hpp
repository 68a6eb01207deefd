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

// When there is no room, messages of less worth go first.
enum class Worth : std::uint8_t { frame, event };

// The messages that a broker has not confirmed. Not thread-safe.
class MessageQueue {
 public:
  struct Bounds {
    std::size_t messages = 0;  // Spooled events do not count.
    std::size_t bytes = std::size_t{64} << 20;
  };
  struct Message {
    std::uint64_t id = 0;
    Worth worth = Worth::frame;
    std::shared_ptr<const std::string> payload;
    SpoolTicket ticket;

    std::size_t size() const { return payload->size(); }
  };

  explicit MessageQueue(Bounds bounds) : bounds_(bounds) {}

  // It may take the queue past its bounds.
  void push(std::string payload, Worth worth, SpoolTicket ticket = {});
  // Drops the oldest of least worth, of those not under way, until the bounds hold. Returns how many.
  std::uint64_t trim();
  // The oldest that waits, which is then under way.
  std::optional<Message> take();
  // Likewise, but from `first_id` on, and one that is well under `size` if there is any.
  std::optional<Message> take_smaller(std::size_t size, std::uint64_t first_id);
  // Forgets one that is under way, also on disk.
  void settle(std::uint64_t id);
  // Those under way wait again, in their old places.
  void take_back();
  // Forgets all. Those on disk stay there.
  void clear() { *this = MessageQueue(bounds_); }

  std::size_t size() const { return size_; }
  std::size_t spooled() const { return spooled_; }
  std::size_t free_bytes() const { return bounds_.bytes - std::min(bytes_, bounds_.bytes); }
  bool is_full() const { return size_ - spooled_ >= bounds_.messages || free_bytes() == 0; }
  // Those under way cannot make room for events, so they get only a share of it.
  bool may_send_more() const {
    return under_way_.size() < std::clamp<std::size_t>(bounds_.messages / 4, 1, kMostUnderWay);
  }

 private:
  // Enough to fill a distant link, and few to send twice after an outage.
  static constexpr std::size_t kMostUnderWay = 128;
  static constexpr std::size_t kSpooledRank = 2;

  using Messages = std::map<std::uint64_t, Message>;

  Messages& waiting_like(const Message& message) {
    return waiting_[message.ticket ? kSpooledRank : static_cast<std::size_t>(message.worth)];
  }
  template <class Test>
  std::optional<Message> take_oldest(const Test& suits);
  void forget(const Message& message);

  Bounds bounds_;
  std::array<Messages, kSpooledRank + 1> waiting_;  // In the order in which they are given up.
  Messages under_way_;
  std::size_t size_ = 0;
  std::size_t spooled_ = 0;
  std::size_t bytes_ = 0;
  std::uint64_t next_id_ = 0;
};

}  // namespace gsttorch
