#include "gst/publish/broker_output.hpp"

#include "engine/core/error.hpp"
#include "engine/core/text.hpp"
#include "engine/sinks/mqtt/mqtt_transport.hpp"
#include "gst/base/credentials.hpp"
#include "gst/base/log.hpp"
#include "gst/base/messages.hpp"

namespace gsttorch {
namespace {

constexpr std::chrono::milliseconds kLiveTimeout(5000);
// This is long enough for a broker to restart, or for us to find it frozen and reconnect.
constexpr std::chrono::milliseconds kFileTimeout(30'000);
// Even a healthy broker needs a moment to make room.
constexpr std::chrono::milliseconds kMinWaitForRoom(1000);
// A stop without EOS waits no longer than this for a silent broker.
constexpr std::chrono::milliseconds kCloseTimeout(500);
constexpr std::string_view kSwitchedOff = "none";

MqttSettings mqtt_settings(const PublishSettings& settings) {
  Login login = split_login(settings.location);
  if (!settings.password_file.empty()) login.password = read_password(settings.password_file);
  return {parse_mqtt_address(login.location),
          login.user,
          login.password,
          settings.client_id,
          settings.ca_file,
          settings.cert_file,
          settings.key_file};
}

// The default lies outside the messages' own topic tree, whose subscribers expect only frames or events.
std::string state_topic_for(const PublishSettings& settings, const MqttAddress& address) {
  if (settings.state_topic == kSwitchedOff) return {};
  check_topic("state-topic", settings.state_topic);
  return settings.state_topic.empty() ? "camera-state/" + address.topic : settings.state_topic;
}

// A process may have no writable home folder. That is reported only once there is an event to spool.
std::unique_ptr<Spool> open_spool(const PublishSettings& settings, const MqttSettings& mqtt) {
  if (settings.spool == kSwitchedOff) return nullptr;
  if (!settings.spool.empty()) Spool::require_usable(settings.spool);
  const std::filesystem::path root = settings.spool.empty() ? Spool::default_root().string() : settings.spool;
  return std::make_unique<Spool>(std::filesystem::absolute(root) / spool_name(mqtt));
}

std::string spooled_note(const DeliveryStats& counts) {
  return counts.spooled == 0 ? ""
                             : concat(" The spool keeps ", counted(counts.spooled, "event"), " for the next start.");
}

}  // namespace

std::string shown_location(const std::string& location) {
  if (!is_mqtt_address(location) && !mentions(location, "://")) return location;
  return TextPtr(g_utf8_make_valid(redact(location).c_str(), -1)).get();
}

BrokerOutput::BrokerOutput(GstElement* element, const PublishSettings& settings, const std::string& element_name)
    : element_(element),
      shown_location_(shown_location(settings.location)),
      drain_timeout_(settings.drain_timeout),
      states_(settings.stream_name, element_name) {
  const MqttSettings mqtt = mqtt_settings(settings);
  state_topic_ = state_topic_for(settings, mqtt.address);
  std::unique_ptr<Transport> transport = make_mqtt_transport(mqtt);
  std::unique_ptr<Spool> spool = open_spool(settings, mqtt);
  ElementLog(element).info("Publishing to ", shown_location_, ", with ",
                           spool ? concat("the spool ", spool->folder()) : "no spool");
  outbox_ = std::make_unique<Outbox>(
      std::move(transport), MessageQueue::Bounds{static_cast<std::size_t>(settings.queue_size)}, std::move(spool),
      [this](Outbox::Severity severity, const std::string& text) { post_message(severity, text); });
}

template <class Change>
void BrokerOutput::change_state(const Change& change) {
  const std::scoped_lock lock(states_mutex_);
  if (is_closed_ || state_topic_.empty()) return;
  for (const StreamState& state : change()) outbox_->set_status(stream_status(state_topic_, state));
}

void BrokerOutput::set_live(bool live) {
  is_live_ = live;
  if (live) change_state([&] { return states_.note_live(); });
}

void BrokerOutput::report(const CameraReport& camera) {
  change_state([&] { return states_.report(camera); });
}

bool BrokerOutput::send(std::string message, MessagePriority priority, const std::stop_token& cancel) {
  outbox_->post(std::move(message), priority, is_live_ ? Outbox::Overflow::drop : Outbox::Overflow::keep);
  if (is_live_) return true;
  const Outbox::Wait wait = outbox_->await_room(std::max(timeout(), kMinWaitForRoom), cancel);
  if (wait == Outbox::Wait::stalled) {
    has_stalled_ = true;
    require_delivery();
  }
  return wait == Outbox::Wait::done;
}

bool BrokerOutput::end(const std::stop_token& cancel) {
  // A source also ends its stream after our own error.
  const Outbox::Wait wait = has_failed_ ? Outbox::Wait::done : outbox_->drain(timeout(), cancel);
  if (wait == Outbox::Wait::cancelled) return false;
  change_state([&] { return states_.stop(); });
  if (wait == Outbox::Wait::stalled) {
    has_stalled_ = true;
    const DeliveryStats counts = delivery_stats();
    post_message(Outbox::Severity::warning, concat("The stream has ended with ", counted(counts.queued, "message"),
                                                   " not delivered.", spooled_note(counts)));
  }
  return true;
}

void BrokerOutput::close(const std::string& stream_name) {
  if (is_closed_) return;  // A later start has failed.
  change_state([&] { return states_.stop(); });
  is_closed_ = true;
  const std::uint64_t lost = outbox_->close(std::min(kCloseTimeout, timeout()));
  const DeliveryStats counts = delivery_stats();
  ElementLog(element_).info("Closed. Delivered: ", counts.delivered, ", lost: ", counts.lost,
                            ", in the spool: ", counts.spooled);
  if (lost + counts.spooled == 0) return;
  // The bus gets a warning too, but few applications still read it by now.
  const std::string loss = concat(" Stopping lost ", lost, " of the messages of \"", stream_name, "\".");
  g_log("torchpublish", G_LOG_LEVEL_MESSAGE, "%s",
        concat(shown_location_, ':', lost > 0 ? loss : "", spooled_note(counts)).c_str());
}

// A camera will be restarted and then sends what is in the spool, but a file's job must be complete when it ends.
void BrokerOutput::require_delivery() {
  const DeliveryStats counts = delivery_stats();
  const bool is_stuck = has_stalled_ && counts.queued > (is_live_ ? counts.spooled : 0);
  if ((counts.lost == 0 && !is_stuck) || has_failed_.exchange(true)) return;
  std::string text = shown_location_ + ':';
  if (counts.lost > 0) text += concat(" This run lost ", counted(counts.lost, "message"), ". ", counts.why_lost);
  if (is_stuck) {
    text += concat(" Gave up waiting for the broker, with ", counted(counts.queued, "message"), " not delivered. ",
                   counts.why_queued.empty() ? "It confirms nothing. Check the broker." : counts.why_queued,
                   " To wait longer, raise drain-timeout.");
  }
  throw Error(Error::Kind::output, text + spooled_note(counts));
}

std::chrono::milliseconds BrokerOutput::timeout() const {
  if (drain_timeout_ >= 0) return std::chrono::milliseconds(drain_timeout_);
  return is_live_ ? kLiveTimeout : kFileTimeout;
}

void BrokerOutput::post_message(Outbox::Severity severity, const std::string& text) const {
  guarded(element_, [&] {
    const std::string whole = concat(shown_location_, ": ", text);
    if (severity == Outbox::Severity::info) {
      post_info(element_, whole);
    } else {
      post_warning(element_, whole);
    }
  });
}

}  // namespace gsttorch
