#include "engine/sinks/mqtt/mqtt_transport.hpp"

#include <glib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <future>
#include <system_error>
#include <thread>

#include "engine/core/error.hpp"
#include "engine/core/text.hpp"
#include "engine/sinks/mqtt/mqtt_session.hpp"

namespace gsttorch {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto kLoginTimeout = 8s;  // Under the keep-alive, whose end would pass for a broker hanging up.
constexpr auto kDialGlance = 20ms;
constexpr auto kBetweenTriesOfStatus = 1min;
// A broker of 3.1.1 can only hang up to say that it lacks QoS 1.
constexpr int kHangUpsBeforeQos0 = 6;

// Within the 23 letters and digits that every broker must accept.
std::string random_client_id() {
  return concat("gsttorch", std::hex, g_random_int() >> 4, g_random_int());
}

// A descriptor that any thread can make ready.
class Alarm {
 public:
  Alarm() : descriptor_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
    if (descriptor_ >= 0) return;
    throw Error(Error::Kind::output, concat("Cannot set up MQTT: ", std::generic_category().message(errno),
                                            ". Raise the limit of open files."));
  }
  ~Alarm() { close(descriptor_); }
  Alarm(const Alarm&) = delete;
  Alarm& operator=(const Alarm&) = delete;

  int descriptor() const { return descriptor_; }
  void ring() const { eventfd_write(descriptor_, 1); }
  void silence() const {
    eventfd_t rings = 0;
    eventfd_read(descriptor_, &rings);
  }

 private:
  int descriptor_;
};

class MqttTransport final : public Transport {
 public:
  explicit MqttTransport(MqttSettings settings) : settings_(std::move(settings)) {
    if (settings_.client_id.empty()) settings_.client_id = random_client_id();
  }

  // Many brokers refuse a last will, or a topic, by hanging up. A login without the status tells that from an outage,
  // and shows what the broker can do, so the status gets a second try.
  void connect(const std::optional<Status>& status, const std::stop_token& stop) override {
    own_receipts_.clear();
    takes_status_ = status && Clock::now() >= try_status_at_;
    if (takes_status_) {
      if (log_in_with_status(*status, stop)) return;
      log_in(std::nullopt, stop);
      if (log_in_with_status(*status, stop)) return;
    }
    log_in(std::nullopt, stop);
    if (std::exchange(takes_status_, false)) try_status_at_ = Clock::now() + kBetweenTriesOfStatus;
    if (status) announce(*status);
  }

  void send(std::uint64_t id, std::string_view payload) override {
    session_->send(id, settings_.address.topic, payload, false);
  }

  void announce(const Status& status) override {
    if (takes_status_) {
      session_->send(Receipt::kForStatus, status.topic, status.payload, true);
    } else {
      own_receipts_.push_back({Receipt::kForStatus, Receipt::Verdict::forbidden, status_refusal_});
    }
  }

  std::vector<Receipt> exchange(std::chrono::milliseconds patience) override {
    if (!own_receipts_.empty()) return std::exchange(own_receipts_, {});
    try {
      if (!session_->has_receipts()) pump(patience);
    } catch (const Disconnected&) {
      // What the broker confirmed as it hung up need not go again. The next call finds the socket closed.
      if (!session_->has_receipts()) throw;
    }
    return session_->take_receipts();
  }

  void wake() override { alarm_.ring(); }

  void disconnect(bool orderly) override {
    const std::shared_ptr<MqttSession> session = std::move(session_);
    if (!session) return;
    if (orderly) session->say_goodbye();
    has_answered_qos_1_ |= session->has_answered_qos_1();
    if (session->owes_qos_1_answer()) ++unanswered_sessions_;
  }

 private:
  bool log_in_with_status(const Status& status, const std::stop_token& stop) {
    try {
      log_in(status, stop);
      announce(status);
      const Clock::time_point deadline = Clock::now() + kLoginTimeout;
      while (!session_->has_receipts()) {
        require_patience(deadline, stop);
        pump(1s);
      }
      const Receipt receipt = session_->take_receipts().front();
      // A broker that refuses it in words may still hang up afterwards.
      if (receipt.verdict == Receipt::Verdict::taken || receipt.verdict == Receipt::Verdict::busy) {
        own_receipts_ = {receipt};
        return true;
      }
      status_refusal_ = receipt.reason;
    } catch (const Disconnected&) {
      if (stop.stop_requested()) throw;
      status_refusal_ = "It ends the connection";
    }
    disconnect(false);
    return false;
  }

  // Version 5 comes first each time, since only it tells of a message that was refused.
  void log_in(const std::optional<Status>& status, const std::stop_token& stop) {
    if (log_in_as(MqttVersion::v5, abilities_, status, stop)) {
      abilities_ = session_->abilities();
      return;
    }
    const bool tries_qos_0 = !has_answered_qos_1_ && unanswered_sessions_ >= kHangUpsBeforeQos0;
    if (tries_qos_0) unanswered_sessions_ = 0;
    log_in_as(MqttVersion::v311, {.qos_1 = !tries_qos_0}, status, stop);
  }

  // False if an older version is worth a try.
  bool log_in_as(MqttVersion version, MqttAbilities assumed, const std::optional<Status>& status,
                 const std::stop_token& stop) {
    const Clock::time_point deadline = Clock::now() + kLoginTimeout;
    disconnect(true);
    auto session = std::make_shared<MqttSession>(settings_, version, assumed, status);
    std::future<void> dialled = dial_aside(session);
    while (dialled.wait_for(kDialGlance) != std::future_status::ready) require_patience(deadline, stop);
    dialled.get();
    session_ = std::move(session);
    while (!session_->is_admitted()) {
      require_patience(deadline, stop);
      try {
        pump(1s);
      } catch (const Disconnected&) {
        if (version == MqttVersion::v5 && session_->may_lack_version()) return false;
        throw;
      }
    }
    return true;
  }

  static void require_patience(Clock::time_point deadline, const std::stop_token& stop) {
    if (stop.stop_requested() || Clock::now() > deadline) {
      throw Disconnected("The broker does not answer. Check the host, the port and any firewall.");
    }
  }

  // On a thread that can be left behind with its session, so that a dead name server or host delays no shutdown.
  static std::future<void> dial_aside(const std::shared_ptr<MqttSession>& session) {
    std::packaged_task<void()> task([session] { session->dial(); });
    std::future<void> dialled = task.get_future();
    std::thread(std::move(task)).detach();
    return dialled;
  }

  void pump(std::chrono::milliseconds patience) {
    session_->pump(alarm_.descriptor(), patience);
    alarm_.silence();
  }

  MqttSettings settings_;
  Alarm alarm_;
  std::shared_ptr<MqttSession> session_;
  MqttAbilities abilities_;  // As the broker last gave them.
  bool has_answered_qos_1_ = false;
  int unanswered_sessions_ = 0;
  bool takes_status_ = false;
  std::string status_refusal_;
  Clock::time_point try_status_at_;
  std::vector<Receipt> own_receipts_;
};

}  // namespace

std::unique_ptr<Transport> make_mqtt_transport(MqttSettings settings) {
  check(settings);
  return std::make_unique<MqttTransport>(std::move(settings));
}

}  // namespace gsttorch
