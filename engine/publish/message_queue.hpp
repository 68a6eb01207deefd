#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>

namespace gsttorch {

// When there is no room, messages of less worth go first.
enum class Worth : std::uint8_t { frame, event };

// The messages that a broker has not confirmed, within bounds. Not thread-safe.
class MessageQueue {
 public:
  struct Bounds {
    std::size_t messages = 0;
    std::size_t bytes = std::size_t{64} << 20;
  };
  struct Message {
    std::uint64_t id = 0;
    Worth worth = Worth::frame;
    std::shared_ptr<const std::string> payload;
  };

  explicit MessageQueue(Bounds bounds) : bounds_(bounds) {}

  // Returns how many had to go: the oldest of least worth, of those not under way. That may be this one.
  std::uint64_t push(std::string payload, Worth worth);
  // The oldest that waits, which is then under way.
  std::optional<Message> take();
  // Forgets one that is under way.
  void settle(std::uint64_t id);
  // Those under way wait again, in their old places.
  void take_back();

  std::size_t size() const { return waiting_[0].size() + waiting_[1].size() + under_way_.size(); }
  // Those under way cannot make room for events, so they get only a share of it.
  bool may_send_more() const {
    return under_way_.size() < std::clamp<std::size_t>(bounds_.messages / 4, 1, kMostUnderWay);
  }

 private:
  // Enough to fill a distant link, and few to send twice after an outage.
  static constexpr std::size_t kMostUnderWay = 128;

  using Messages = std::map<std::uint64_t, Message>;
  Messages& waiting(Worth worth) { return waiting_[static_cast<std::size_t>(worth)]; }

  Bounds bounds_;
  std::array<Messages, 2> waiting_;
  Messages under_way_;
  std::size_t bytes_ = 0;
  std::uint64_t next_id_ = 0;
};

inline std::uint64_t MessageQueue::push(std::string payload, Worth worth) {
  bytes_ += payload.size();
  const std::uint64_t id = next_id_++;
  waiting(worth).emplace(id, Message{id, worth, std::make_shared<const std::string>(std::move(payload))});
  std::uint64_t dropped = 0;
  for (Messages& messages : waiting_) {
    for (; !messages.empty() && (size() > bounds_.messages || bytes_ > bounds_.bytes); ++dropped) {
      bytes_ -= messages.extract(messages.begin()).mapped().payload->size();
    }
  }
  return dropped;
}

inline std::optional<MessageQueue::Message> MessageQueue::take() {
  Messages* oldest = nullptr;
  for (Messages& messages : waiting_) {
    if (!messages.empty() && (oldest == nullptr || messages.begin()->first < oldest->begin()->first))
      oldest = &messages;
  }
  if (oldest == nullptr) return std::nullopt;
  return under_way_.insert(oldest->extract(oldest->begin())).position->second;
}

inline void MessageQueue::settle(std::uint64_t id) {
  if (const auto settled = under_way_.extract(id)) bytes_ -= settled.mapped().payload->size();
}

inline void MessageQueue::take_back() {
  for (const auto& [id, message] : under_way_) waiting(message.worth).emplace(id, message);
  under_way_.clear();
}

}  // namespace gsttorch
