#include "engine/sinks/message_queue.hpp"

#include <numeric>

namespace gsttorch {

void MessageQueue::push(std::string payload, MessagePriority priority, SpoolEntry spool_entry) {
  const Message message{next_id_++, priority, std::make_shared<const std::string>(std::move(payload)),
                        std::move(spool_entry)};
  waiting_like(message).emplace(message.id, message);
  ++size_;
  if (message.spool_entry) ++spooled_;
  bytes_ += message.size();
}

std::uint64_t MessageQueue::trim() {
  const std::size_t before = size_;
  for (std::size_t rank = 0; rank < waiting_.size(); ++rank) {
    Messages& messages = waiting_[rank];
    const auto are_too_many = [&] { return rank != kSpooledRank && size_ - spooled_ > bounds_.messages; };
    while (!messages.empty() && (bytes_ > bounds_.bytes || are_too_many())) {
      forget(messages.extract(messages.begin()).mapped());
    }
  }
  return before - size_;
}

template <class Test>
std::optional<MessageQueue::Message> MessageQueue::take_oldest(const Test& suits) {
  const Message* oldest = nullptr;
  for (const Messages& messages : waiting_) {
    const auto found = std::ranges::find_if(messages, [&](const auto& entry) { return suits(entry.second); });
    if (found != messages.end() && (oldest == nullptr || found->first < oldest->id)) oldest = &found->second;
  }
  if (oldest == nullptr) return std::nullopt;
  return in_flight_.insert(waiting_like(*oldest).extract(oldest->id)).position->second;
}

std::optional<MessageQueue::Message> MessageQueue::take() {
  return take_oldest([](const Message& /*any*/) { return true; });
}

std::optional<MessageQueue::Message> MessageQueue::take_smaller(std::size_t size, std::uint64_t first_id) {
  std::size_t smallest = SIZE_MAX;
  for (const Messages& messages : waiting_) {
    for (const auto& [id, message] : messages) smallest = id < first_id ? smallest : std::min(smallest, message.size());
  }
  const std::size_t largest = std::max(smallest, std::midpoint(smallest, size));
  return take_oldest([&](const Message& message) { return message.id >= first_id && message.size() <= largest; });
}

void MessageQueue::remove(std::uint64_t id) {
  if (const auto settled = in_flight_.extract(id)) forget(settled.mapped());
}

void MessageQueue::requeue() {
  for (const auto& [id, message] : in_flight_) waiting_like(message).emplace(id, message);
  in_flight_.clear();
}

void MessageQueue::forget(const Message& message) {
  message.spool_entry.mark_done();
  --size_;
  if (message.spool_entry) --spooled_;
  bytes_ -= message.size();
}

}  // namespace gsttorch
