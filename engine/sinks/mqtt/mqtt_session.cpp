#include "engine/sinks/mqtt/mqtt_session.hpp"

#include <mqtt_protocol.h>
#include <poll.h>

#include <array>
#include <cerrno>
#include <system_error>
#include <utility>

#include "engine/core/text.hpp"

namespace gsttorch {
namespace {

// A frozen broker or a pulled cable is noticed within twice this time.
constexpr int kKeepAliveSeconds = 10;
constexpr std::chrono::seconds kForFirstFence(3);
constexpr int kFirstFailingReason = MQTT_RC_UNSPECIFIED;

const char* or_null(const std::string& text) {
  return text.empty() ? nullptr : text.c_str();
}

std::string without_full_stop(std::string text) {
  if (text.ends_with('.')) text.pop_back();
  return text;
}

mosquitto* new_client(const std::string& id, void* owner) {
  // The library is never cleaned up, since the host process may use it too.
  [[maybe_unused]] static const int initialised = mosquitto_lib_init();
  return mosquitto_new(or_null(id), true, owner);
}

std::string explain_reason_code(int reason) {
  switch (reason) {
    case CONNACK_REFUSED_BAD_USERNAME_PASSWORD:
    case CONNACK_REFUSED_NOT_AUTHORIZED:
    case MQTT_RC_BAD_USERNAME_OR_PASSWORD:
    case MQTT_RC_NOT_AUTHORIZED:
      return "The broker refuses the login. Check the user and the password.";
    case MQTT_RC_SESSION_TAKEN_OVER:
      return "Another client has the same client-id. Give each its own.";
    default:
      const char* words =
          reason >= kFirstFailingReason ? mosquitto_reason_string(reason) : mosquitto_connack_string(reason);
      return concat("The broker turned us away (", without_full_stop(words), "). See its log.");
  }
}

Ack ack_for(std::uint64_t id, int reason) {
  if (reason < kFirstFailingReason) return {id};
  Ack::Result result = Ack::Result::unclear;
  if (reason == MQTT_RC_QUOTA_EXCEEDED || reason == MQTT_RC_PACKET_ID_IN_USE) result = Ack::Result::busy;
  if (reason == MQTT_RC_NOT_AUTHORIZED || reason == MQTT_RC_TOPIC_NAME_INVALID) result = Ack::Result::forbidden;
  if (reason == MQTT_RC_PACKET_TOO_LARGE || reason == MQTT_RC_PAYLOAD_FORMAT_INVALID) result = Ack::Result::refused;
  return {id, result, mosquitto_reason_string(reason)};
}

// `reason` is the code with which the broker disconnected, or 0 if it gave none.
bool may_blame_a_message(int reason) {
  return reason <= MQTT_RC_IMPLEMENTATION_SPECIFIC || reason == MQTT_RC_PACKET_TOO_LARGE ||
         reason == MQTT_RC_PAYLOAD_FORMAT_INVALID;
}

// No exception may reach libmosquitto. If a callback runs out of memory, its message gets no ack.
template <class Work>
void in_callback(void* owner, const Work& work) noexcept try {
  work(*static_cast<MqttSession*>(owner));
} catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
}

}  // namespace

MqttSession::MqttSession(MqttSettings settings, MqttVersion version, MqttCapabilities assumed,
                         const std::optional<Status>& status)
    : settings_(std::move(settings)),
      version_(version),
      capabilities_(assumed),
      client_(new_client(settings_.client_id, this), mosquitto_destroy) {
  if (!client_) require(MOSQ_ERR_ERRNO);
  mosquitto* client = client_.get();
  require(mosquitto_int_option(client, MOSQ_OPT_PROTOCOL_VERSION,
                               version == MqttVersion::v5 ? MQTT_PROTOCOL_V5 : MQTT_PROTOCOL_V311));
  require(mosquitto_int_option(client, MOSQ_OPT_TCP_NODELAY, 1));
  require(mosquitto_username_pw_set(client, or_null(settings_.user), or_null(settings_.password)));
  if (status) {
    require(mosquitto_will_set(client, status->topic.c_str(), static_cast<int>(status->last_will.size()),
                               status->last_will.data(), assumed.qos_1 ? 1 : 0, assumed.retain));
  }
  if (settings_.address.tls) set_up_tls();
  set_callbacks();
}

void MqttSession::send_disconnect() {
  if (is_connected()) mosquitto_disconnect(client_.get());
}

// libmosquitto verifies the chain and the host's name unless it is told not to.
void MqttSession::set_up_tls() {
  const bool own_authority = !settings_.ca_file.empty();
  if (!own_authority) require(mosquitto_int_option(client_.get(), MOSQ_OPT_TLS_USE_OS_CERTS, 1));
  if (!own_authority && settings_.cert_file.empty()) return;
  // libmosquitto takes a client certificate only together with a CA path, and /dev/null adds no CA.
  const char* no_authorities = own_authority ? nullptr : "/dev/null";
  const auto no_passphrase = [](char* /*text*/, int /*size*/, int /*writing*/, void* /*data*/) { return 0; };
  require(mosquitto_tls_set(client_.get(), or_null(settings_.ca_file), no_authorities, or_null(settings_.cert_file),
                            or_null(settings_.key_file), no_passphrase));
}

void MqttSession::set_callbacks() {
  mosquitto_connect_v5_callback_set(client_.get(), [](mosquitto* /*client*/, void* owner, int reason, int /*flags*/,
                                                      const mosquitto_property* properties) {
    static_cast<MqttSession*>(owner)->note_login(reason, properties);
  });
  mosquitto_disconnect_callback_set(client_.get(), [](mosquitto* /*client*/, void* owner, int reason) {
    if (reason >= kFirstFailingReason) static_cast<MqttSession*>(owner)->reason_code_ = reason;
  });
  mosquitto_publish_v5_callback_set(client_.get(), [](mosquitto* /*client*/, void* owner, int number, int reason,
                                                      const mosquitto_property* /*more*/) {
    in_callback(owner, [&](MqttSession& self) {
      const auto sent = self.ids_.extract(number);
      if (!sent) return;
      self.has_answered_qos_1_ = true;
      self.acks_.push_back(ack_for(sent.mapped(), reason));
    });
  });
  mosquitto_unsubscribe_callback_set(client_.get(), [](mosquitto* /*client*/, void* owner, int /*number*/) {
    in_callback(owner, [](MqttSession& self) {
      self.answers_fences_ = true;
      self.pass_fence();
    });
  });
  // Only libmosquitto's log says what was wrong with a certificate.
  mosquitto_log_callback_set(client_.get(), [](mosquitto* /*client*/, void* owner, int level, const char* text) {
    in_callback(owner, [&](MqttSession& self) {
      if (level == MOSQ_LOG_ERR && self.settings_.address.tls && self.tls_fault_.empty()) self.tls_fault_ = text;
    });
  });
}

void MqttSession::note_login(int reason, const mosquitto_property* properties) {
  reason_code_ = reason;
  if (reason != 0) return;
  connected_at_ = std::chrono::steady_clock::now();
  if (version_ != MqttVersion::v5) return;
  const auto offers = [&](int property) {
    std::uint8_t value = 1;
    mosquitto_property_read_byte(properties, property, &value, false);
    return value != 0;
  };
  capabilities_ = {offers(MQTT_PROP_MAXIMUM_QOS), offers(MQTT_PROP_RETAIN_AVAILABLE)};
}

void MqttSession::open_socket() {
  // Unlike mosquitto_connect_async(), this tries each of the host's addresses.
  require(mosquitto_connect(client_.get(), settings_.address.host.c_str(), settings_.address.port, kKeepAliveSeconds));
}

// mosquitto_loop() would do, but it uses select(), which fails in a process with over 1024 descriptors.
void MqttSession::poll_once(int wakeup, std::chrono::milliseconds timeout) {
  mosquitto* client = client_.get();
  if (connected_at_ && !capabilities_.qos_1 && send_status_ == MOSQ_ERR_SUCCESS) send_fence();
  if (has_acks() || send_status_ != MOSQ_ERR_SUCCESS) timeout = {};
  const auto wanted = static_cast<short>(mosquitto_want_write(client) ? POLLIN | POLLOUT : POLLIN);
  std::array<pollfd, 2> watched{{{mosquitto_socket(client), wanted, 0}, {wakeup, POLLIN, 0}}};
  if (watched[0].fd < 0) require(MOSQ_ERR_CONN_LOST);
  poll(watched.data(), watched.size(), static_cast<int>(timeout.count()));
  // TLS may hold packets that have been decrypted already, of which poll() knows nothing.
  for (std::size_t before = SIZE_MAX; std::exchange(before, ids_.size()) != ids_.size();) {
    require(mosquitto_loop_read(client, 1));
  }
  require(send_status_);
  require(mosquitto_loop_write(client, 1));
  require(mosquitto_loop_misc(client));
  if (reason_code_.value_or(0) != 0) require(MOSQ_ERR_CONN_REFUSED);
}

void MqttSession::send(std::uint64_t id, const std::string& topic, std::string_view payload, bool retain) {
  int number = 0;
  const int status = mosquitto_publish(client_.get(), &number, topic.c_str(), static_cast<int>(payload.size()),
                                       payload.data(), capabilities_.qos_1 ? 1 : 0, retain && capabilities_.retain);
  if (status == MOSQ_ERR_OVERSIZE_PACKET || status == MOSQ_ERR_PAYLOAD_SIZE) {
    acks_.push_back(ack_for(id, MQTT_RC_PACKET_TOO_LARGE));
    return;
  }
  if (capabilities_.qos_1) {
    ids_[number] = id;
  } else {
    unfenced_.push_back(id);
  }
  if (send_status_ == MOSQ_ERR_SUCCESS) send_status_ = status;
}

// The first fence is sent right after the login, when the broker is known to be responsive. A publish-only server never
// answers it, and then a message counts as delivered once it has been written to the socket.
void MqttSession::send_fence() {
  if (!fenced_ && (!unfenced_.empty() || !answers_fences_)) {
    fenced_ = std::exchange(unfenced_, {});
    require(mosquitto_unsubscribe(client_.get(), nullptr, settings_.address.topic.c_str()));
  }
  const auto now = std::chrono::steady_clock::now();
  const bool ignores_fences =
      !answers_fences_ && version_ == MqttVersion::v5 && now > connected_at_.value_or(now) + kForFirstFence;
  if (!ignores_fences || mosquitto_want_write(client_.get())) return;
  pass_fence();
  fenced_ = std::exchange(unfenced_, {});
  pass_fence();
  fenced_.emplace();
}

void MqttSession::pass_fence() {
  if (!fenced_) return;
  for (const std::uint64_t id : *fenced_) acks_.push_back({id});
  fenced_.reset();
}

bool MqttSession::may_lack_version() const {
  if (!reason_code_) return tls_fault_.empty();
  return reason_code_ == CONNACK_REFUSED_PROTOCOL_VERSION || reason_code_ == MQTT_RC_UNSUPPORTED_PROTOCOL_VERSION;
}

std::vector<Ack> MqttSession::take_acks() {
  return std::exchange(acks_, {});
}

void MqttSession::require(int status) const {
  if (status == MOSQ_ERR_SUCCESS) return;
  const std::string reason = explain(status, errno);
  if (connected_at_ && may_blame_a_message(reason_code_.value_or(0))) throw ClosedByBroker(reason);
  throw Disconnected(reason);
}

std::string MqttSession::explain(int status, int system_error) const {
  if (reason_code_.value_or(0) != 0) return explain_reason_code(reason_code_.value_or(0));
  if (is_connected()) return "The connection to the broker was lost.";
  if (!tls_fault_.empty()) {
    return concat("TLS failed (", without_full_stop(std::string(trim(tls_fault_.substr(tls_fault_.rfind(':') + 1)))),
                  "). Check that the port is for TLS, that ca-file names who signed the broker's certificate, that "
                  "this is for the host as written, and whether the broker wants a cert-file.");
  }
  if (status == MOSQ_ERR_EAI) return "The broker's host name cannot be resolved. Check its spelling.";
  if (status == MOSQ_ERR_ERRNO && system_error != ECONNRESET && system_error != EPIPE && system_error != EPROTO) {
    return concat("Cannot reach the broker (", std::generic_category().message(system_error),
                  "). Check that it runs at this host and port.");
  }
  return "The broker hung up before the login. Check the port, and whether it is for mqtt:// or mqtts://.";
}

}  // namespace gsttorch
