#include "engine/sinks/mqtt/mqtt_transport.hpp"

#include <glib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <future>
#include <system_error>
#include <thread>

#include "engine/core/error.hpp"
#include "engine/core/log.hpp"
#include "engine/core/text.hpp"
#include "engine/sinks/mqtt/mqtt_session.hpp"

namespace gsttorch {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// This is shorter than the keep-alive, whose expiry would look like the broker hanging up.
constexpr auto kLoginTimeout = 8s;
constexpr auto kConnectPollInterval = 20ms;
constexpr auto kStatusRetryInterval = 1min;
// An MQTT 3.1.1 broker that lacks QoS 1 can say so only by closing the connection.
constexpr int kHangUpsBeforeQos0 = 6;

// The id fits in the 23 letters and digits that every broker must accept.
std::string random_client_id() {
  return concat("gsttorch", std::hex, g_random_int() >> 4, g_random_int());
}

// An eventfd with which any thread can interrupt a poll().
class WakeupFd {
 public:
  WakeupFd() : descriptor_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
    if (descriptor_ >= 0) return;
    throw Error(Error::Kind::output, concat("Cannot set up MQTT: ", std::generic_category().message(errno),
                                            ". Raise the limit of open files."));
  }
  ~WakeupFd() { close(descriptor_); }
  WakeupFd(const WakeupFd&) = delete;
  WakeupFd& operator=(const WakeupFd&) = delete;

  int descriptor() const { return descriptor_; }
  void notify() const { eventfd_write(descriptor_, 1); }
  void reset() const {
    eventfd_t count = 0;
    eventfd_read(descriptor_, &count);
  }

 private:
  int descriptor_;
};

class MqttTransport final : public Transport {
 public:
  explicit MqttTransport(MqttSettings settings) : settings_(std::move(settings)) {
    if (settings_.client_id.empty()) settings_.client_id = random_client_id();
  }

  // Many brokers refuse a last will or a topic by closing the connection. A login without the status distinguishes that
  // from an outage, and reveals the broker's capabilities, so the status then gets a second try.
  void connect(const std::optional<Status>& status, const std::stop_token& stop) override {
    local_acks_.clear();
    takes_status_ = status && Clock::now() >= try_status_at_;
    if (takes_status_) {
      if (log_in_with_status(*status, stop)) return;
      log_in(std::nullopt, stop);
      if (log_in_with_status(*status, stop)) return;
    }
    log_in(std::nullopt, stop);
    if (std::exchange(takes_status_, false)) try_status_at_ = Clock::now() + kStatusRetryInterval;
    if (status) publish_status(*status);
  }

  void send(std::uint64_t id, std::string_view payload) override {
    session_->send(id, settings_.address.topic, payload, false);
  }

  void publish_status(const Status& status) override {
    if (takes_status_) {
      session_->send(Ack::kForStatus, status.topic, status.payload, true);
    } else {
      local_acks_.push_back({Ack::kForStatus, Ack::Result::forbidden, status_refusal_});
    }
  }

  std::vector<Ack> exchange(std::chrono::milliseconds timeout) override {
    if (!local_acks_.empty()) return std::exchange(local_acks_, {});
    try {
      if (!session_->has_acks()) poll_once(timeout);
    } catch (const Disconnected&) {
      // Messages that the broker acknowledged as it disconnected need no retry. The next call finds the socket closed.
      if (!session_->has_acks()) throw;
    }
    return session_->take_acks();
  }

  void wake() override { wakeup_.notify(); }

  void disconnect(bool orderly) override {
    const std::shared_ptr<MqttSession> session = std::move(session_);
    if (!session) return;
    if (orderly) session->send_disconnect();
    has_answered_qos_1_ |= session->has_answered_qos_1();
    if (session->owes_qos_1_answer()) ++unanswered_sessions_;
  }

 private:
  bool log_in_with_status(const Status& status, const std::stop_token& stop) {
    try {
      log_in(status, stop);
      publish_status(status);
      const Clock::time_point deadline = Clock::now() + kLoginTimeout;
      while (!session_->has_acks()) {
        check_deadline(deadline, stop);
        poll_once(1s);
      }
      const Ack ack = session_->take_acks().front();
      // A broker that refuses it with a reason code may still disconnect afterwards.
      if (ack.result == Ack::Result::accepted || ack.result == Ack::Result::busy) {
        local_acks_ = {ack};
        return true;
      }
      status_refusal_ = ack.reason;
    } catch (const Disconnected&) {
      if (stop.stop_requested()) throw;
      status_refusal_ = "It ends the connection";
    }
    disconnect(false);
    return false;
  }

  // Version 5 is tried first each time, since only it reports a refused message.
  void log_in(const std::optional<Status>& status, const std::stop_token& stop) {
    if (log_in_as(MqttVersion::v5, capabilities_, status, stop)) {
      capabilities_ = session_->capabilities();
      return;
    }
    const bool tries_qos_0 = !has_answered_qos_1_ && unanswered_sessions_ >= kHangUpsBeforeQos0;
    if (tries_qos_0) unanswered_sessions_ = 0;
    log_in_as(MqttVersion::v311, {.qos_1 = !tries_qos_0}, status, stop);
  }

  // Returns false if an older version is worth trying.
  bool log_in_as(MqttVersion version, MqttCapabilities assumed, const std::optional<Status>& status,
                 const std::stop_token& stop) {
    const Clock::time_point deadline = Clock::now() + kLoginTimeout;
    disconnect(true);
    const MqttAddress& to = settings_.address;
    Log(LogTopic::sink)
        .info("Connecting to ", to.host, " port ", to.port, to.tls ? " with TLS" : "", ", as an MQTT ",
              version == MqttVersion::v5 ? "5" : "3.1.1", " client");
    auto session = std::make_shared<MqttSession>(settings_, version, assumed, status);
    std::future<void> opened = open_socket_async(session);
    while (opened.wait_for(kConnectPollInterval) != std::future_status::ready) check_deadline(deadline, stop);
    opened.get();
    session_ = std::move(session);
    while (!session_->is_connected()) {
      check_deadline(deadline, stop);
      try {
        poll_once(1s);
      } catch (const Disconnected&) {
        if (version == MqttVersion::v5 && session_->may_lack_version()) return false;
        throw;
      }
    }
    Log(LogTopic::sink)
        .info("Connected to ", to.host, " port ", to.port, ". Publishing on ", to.topic, " at QoS ",
              session_->capabilities().qos_1 ? 1 : 0);
    return true;
  }

  static void check_deadline(Clock::time_point deadline, const std::stop_token& stop) {
    if (stop.stop_requested() || Clock::now() > deadline) {
      throw Disconnected("The broker does not answer. Check the host, the port and any firewall.");
    }
  }

  // The thread is detached and shares the session, so that a dead name server or host does not delay a shutdown.
  static std::future<void> open_socket_async(const std::shared_ptr<MqttSession>& session) {
    std::packaged_task<void()> task([session] { session->open_socket(); });
    std::future<void> opened = task.get_future();
    std::thread(std::move(task)).detach();
    return opened;
  }

  void poll_once(std::chrono::milliseconds timeout) {
    session_->poll_once(wakeup_.descriptor(), timeout);
    wakeup_.reset();
  }

  MqttSettings settings_;
  WakeupFd wakeup_;
  std::shared_ptr<MqttSession> session_;
  MqttCapabilities capabilities_;  // These are from the broker's latest CONNACK.
  bool has_answered_qos_1_ = false;
  int unanswered_sessions_ = 0;
  bool takes_status_ = false;
  std::string status_refusal_;
  Clock::time_point try_status_at_;
  std::vector<Ack> local_acks_;
};

}  // namespace

std::unique_ptr<Transport> make_mqtt_transport(MqttSettings settings) {
  check(settings);
  return std::make_unique<MqttTransport>(std::move(settings));
}

}  // namespace gsttorch
