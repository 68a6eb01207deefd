#include "engine/publish/mqtt_transport.hpp"

#include <glib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <future>
#include <system_error>
#include <thread>

#include "engine/error.hpp"
#include "engine/publish/mqtt_session.hpp"
#include "engine/text.hpp"

namespace gsttorch {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto kLoginTimeout = 8s;  // Under the keep-alive, whose end would pass for a broker hanging up.
constexpr auto kDialGlance = 20ms;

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

  // Version 5 comes first each time, since only it tells of a message that was refused.
  void connect(const std::stop_token& stop) override {
    if (!log_in(MqttVersion::v5, stop)) log_in(MqttVersion::v311, stop);
  }

  void send(std::uint64_t id, std::string_view payload) override { session_->send(id, payload); }

  std::vector<Receipt> exchange(std::chrono::milliseconds patience) override {
    try {
      if (!session_->has_receipts()) pump(patience);
    } catch (const Disconnected&) {
      // What the broker confirmed as it hung up need not go again. The next call finds the socket closed.
      if (!session_->has_receipts()) throw;
    }
    return session_->take_receipts();
  }

  void wake() override { alarm_.ring(); }

 private:
  // False if an older version is worth a try.
  bool log_in(MqttVersion version, const std::stop_token& stop) {
    const Clock::time_point deadline = Clock::now() + kLoginTimeout;
    const auto require_patience = [&] {
      if (stop.stop_requested() || Clock::now() > deadline) {
        throw Disconnected("The broker does not answer. Check the host, the port and any firewall.");
      }
    };
    session_.reset();
    auto session = std::make_shared<MqttSession>(settings_, version);
    std::future<void> dialled = dial_aside(session);
    while (dialled.wait_for(kDialGlance) != std::future_status::ready) require_patience();
    dialled.get();
    session_ = std::move(session);
    while (!session_->is_admitted()) {
      require_patience();
      try {
        pump(1s);
      } catch (const Disconnected&) {
        if (version == MqttVersion::v5 && session_->may_lack_version()) return false;
        throw;
      }
    }
    return true;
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
};

}  // namespace

std::unique_ptr<Transport> make_mqtt_transport(MqttSettings settings) {
  check(settings);
  return std::make_unique<MqttTransport>(std::move(settings));
}

}  // namespace gsttorch
