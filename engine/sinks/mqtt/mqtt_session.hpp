#pragma once

#include <mosquitto.h>

#include <map>
#include <memory>
#include <optional>

#include "engine/sinks/mqtt/mqtt_settings.hpp"
#include "engine/sinks/transport.hpp"

namespace gsttorch {

enum class MqttVersion : std::uint8_t { v5, v311 };

// What a broker can do. One that speaks MQTT 5 says so at the login.
struct MqttAbilities {
  bool qos_1 = true;
  bool retain = true;
};

// One connection, from its socket to its end. Methods throw Disconnected. One thread at a time.
class MqttSession {
 public:
  // The status gives the last will.
  MqttSession(MqttSettings settings, MqttVersion version, MqttAbilities assumed, const std::optional<Status>& status);
  ~MqttSession() = default;
  MqttSession(const MqttSession&) = delete;
  MqttSession& operator=(const MqttSession&) = delete;

  // Looks up the host and opens the socket. Nothing can interrupt it, and it may take minutes.
  void dial();
  // Waits until the socket or `alarm`, another descriptor, is ready, and reads and writes what it can.
  void pump(int alarm, std::chrono::milliseconds patience);
  void send(std::uint64_t id, const std::string& topic, std::string_view payload, bool retain);
  // Without this, the broker publishes the last will.
  void say_goodbye();

  bool is_admitted() const { return verdict_ == 0; }
  // Whether the broker ended the session as one does that lacks our version.
  bool may_lack_version() const;
  MqttAbilities abilities() const { return abilities_; }
  bool has_answered_qos_1() const { return has_answered_qos_1_; }
  bool owes_qos_1_answer() const { return !ids_.empty(); }
  bool has_receipts() const { return !receipts_.empty(); }
  std::vector<Receipt> take_receipts();

 private:
  void listen();
  void secure();
  void note_login(int reason, const mosquitto_property* properties);
  void send_fence();
  void pass_fence();
  void require(int status) const;
  std::string explain(int status, int system_error) const;

  const MqttSettings settings_;
  const MqttVersion version_;
  MqttAbilities abilities_;
  std::unique_ptr<mosquitto, void (*)(mosquitto*)> client_;
  std::optional<int> verdict_;  // The reason code with which the broker answered our login, or later hung up.
  std::string tls_fault_;
  // A failed write is thrown once the answers that came before it are read, or their messages would go twice.
  int send_status_ = MOSQ_ERR_SUCCESS;
  std::map<int, std::uint64_t> ids_;  // By libmosquitto's own.
  bool has_answered_qos_1_ = false;
  std::vector<Receipt> receipts_;
  std::optional<std::chrono::steady_clock::time_point> admitted_at_;

  // QoS 0 has no receipts. A fence is a harmless request, whose answer shows that all before it has arrived.
  std::vector<std::uint64_t> unfenced_;
  std::optional<std::vector<std::uint64_t>> fenced_;
  bool answers_fences_ = false;
};

}  // namespace gsttorch
