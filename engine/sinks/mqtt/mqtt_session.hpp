#pragma once

#include <mosquitto.h>

#include <map>
#include <memory>
#include <optional>

#include "engine/sinks/mqtt/mqtt_settings.hpp"
#include "engine/sinks/transport.hpp"

namespace gsttorch {

enum class MqttVersion : std::uint8_t { v5, v311 };

// An MQTT 5 broker states these in its CONNACK.
struct MqttCapabilities {
  bool qos_1 = true;
  bool retain = true;
};

// One connection to a broker. Its methods throw Disconnected, and are for one thread at a time.
class MqttSession {
 public:
  // The status gives the last will.
  MqttSession(MqttSettings settings, MqttVersion version, MqttCapabilities assumed,
              const std::optional<Status>& status);
  ~MqttSession() = default;
  MqttSession(const MqttSession&) = delete;
  MqttSession& operator=(const MqttSession&) = delete;

  // Looks up the host and opens the socket. Nothing can interrupt it, and it may take minutes.
  void open_socket();
  // Waits until the socket or `wakeup`, another descriptor, is ready, and reads and writes what it can.
  void poll_once(int wakeup, std::chrono::milliseconds timeout);
  void send(std::uint64_t id, const std::string& topic, std::string_view payload, bool retain);
  // Without this, the broker publishes the last will.
  void send_disconnect();

  bool is_connected() const { return reason_code_ == 0; }
  // Whether the session ended as it would if the broker lacked our protocol version.
  bool may_lack_version() const;
  MqttCapabilities capabilities() const { return capabilities_; }
  bool has_answered_qos_1() const { return has_answered_qos_1_; }
  bool owes_qos_1_answer() const { return !ids_.empty(); }
  bool has_acks() const { return !acks_.empty(); }
  std::vector<Ack> take_acks();

 private:
  void set_callbacks();
  void set_up_tls();
  void note_login(int reason, const mosquitto_property* properties);
  void send_fence();
  void pass_fence();
  void require(int status) const;
  std::string explain(int status, int system_error) const;

  const MqttSettings settings_;
  const MqttVersion version_;
  MqttCapabilities capabilities_;
  std::unique_ptr<mosquitto, void (*)(mosquitto*)> client_;
  std::optional<int> reason_code_;  // The code with which the broker answered the login, or later disconnected.
  std::string tls_fault_;
  // A write error is thrown only after the earlier acks have been read, or their messages would be sent twice.
  int send_status_ = MOSQ_ERR_SUCCESS;
  std::map<int, std::uint64_t> ids_;  // It maps libmosquitto's message ids to ours.
  bool has_answered_qos_1_ = false;
  std::vector<Ack> acks_;
  std::optional<std::chrono::steady_clock::time_point> connected_at_;

  // QoS 0 has no acks. A fence is a harmless UNSUBSCRIBE, whose answer shows that all earlier messages have arrived.
  std::vector<std::uint64_t> unfenced_;
  std::optional<std::vector<std::uint64_t>> fenced_;
  bool answers_fences_ = false;
};

}  // namespace gsttorch
