// The interface between an Outbox and one kind of broker.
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

// The broker accepted the login, and then closed the connection in a way that a message may have caused.
class ClosedByBroker : public Disconnected {
 public:
  using Disconnected::Disconnected;
};

// The broker's answer to a message.
struct Ack {
  enum class Result : std::uint8_t {
    accepted,
    busy,       // The broker will accept the message later.
    unclear,    // The broker may accept it on a retry.
    forbidden,  // The broker accepts no message until its access rules change.
    refused,    // The broker will never accept this message.
  };

  // The ack for a Status has this id.
  static constexpr std::uint64_t kForStatus = UINT64_MAX;

  std::uint64_t id = 0;
  Result result = Result::accepted;
  std::string reason;  // It is empty if the message was accepted.
};

// A retained message, which the broker keeps for future subscribers.
struct Status {
  std::string topic;
  std::string payload;
  std::string last_will;  // The broker publishes this if the connection drops.
};

// One thread calls every method but wake(). A method that throws Disconnected forgets the unacknowledged messages.
class Transport {
 public:
  virtual ~Transport() = default;

  // Returns once the broker has accepted the login, and gives up promptly when asked to stop. The status is published
  // and gets an ack. A broker that refuses the status still gets the messages.
  virtual void connect(const std::optional<Status>& status, const std::stop_token& stop) = 0;
  // These two do not wait. The status must have the topic of the one that connect() was given.
  virtual void send(std::uint64_t id, std::string_view payload) = 0;
  virtual void publish_status(const Status& status) = 0;
  // Reads and writes the socket. It returns when acks arrive, on wake(), or after `timeout`.
  virtual std::vector<Ack> exchange(std::chrono::milliseconds timeout) = 0;
  // Ends the current exchange(), or else the next one. Any thread may call it, and it never blocks.
  virtual void wake() = 0;
  // Unless it is `orderly`, the broker publishes the last will.
  virtual void disconnect(bool orderly) = 0;
};

}  // namespace gsttorch
