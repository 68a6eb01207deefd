// All that an Outbox needs from a kind of broker.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

namespace gsttorch {

// There is no connection. what() is a sentence or two for the user, and holds no secret.
class Disconnected : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The broker had let us in, and the connection has ended in a way that a message may have caused.
class HungUp : public Disconnected {
 public:
  using Disconnected::Disconnected;
};

// The broker's answer to a message.
struct Receipt {
  enum class Verdict : std::uint8_t {
    taken,
    busy,       // It will take the message later.
    unclear,    // It may or may not.
    forbidden,  // It takes none until its rules are changed.
    refused,    // It will never take this one.
  };

  // The id of the receipt for a Status.
  static constexpr std::uint64_t kForStatus = UINT64_MAX;

  std::uint64_t id = 0;
  Verdict verdict = Verdict::taken;
  std::string reason;  // A few words, unless it was taken.
};

// A value that the broker keeps for subscribers, apart from the messages.
struct Status {
  std::string topic;
  std::string payload;
  std::string last_will;  // The broker replaces the payload with this if we vanish.
};

// One thread calls all but wake(). A method that throws Disconnected forgets the messages that had no receipt.
class Transport {
 public:
  virtual ~Transport() = default;

  // Returns once the broker has let us in. Gives up promptly when asked to stop. The status is announced, and gets a
  // receipt. A broker that refuses it still gets the messages.
  virtual void connect(const std::optional<Status>& status, const std::stop_token& stop) = 0;
  // These two do not wait. The status must have the topic of the one that connect() was given.
  virtual void send(std::uint64_t id, std::string_view payload) = 0;
  virtual void announce(const Status& status) = 0;
  // Does the network's work, and returns when there is news, on wake(), or after `patience`.
  virtual std::vector<Receipt> exchange(std::chrono::milliseconds patience) = 0;
  // Ends the current exchange(), or else the next. For any thread, and never blocks.
  virtual void wake() = 0;
  // Unless it is `orderly`, the broker takes it that we have vanished.
  virtual void disconnect(bool orderly) = 0;
};

}  // namespace gsttorch
