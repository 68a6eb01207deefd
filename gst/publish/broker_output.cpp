#include "gst/publish/broker_output.hpp"

#include "engine/core/error.hpp"
#include "engine/core/text.hpp"
#include "engine/sinks/mqtt/mqtt_transport.hpp"
#include "gst/base/messages.hpp"
#include "gst/camera/uri.hpp"

namespace gsttorch {
namespace {

constexpr std::chrono::milliseconds kLivePatience(5000);
// Long enough for a broker to restart, or to be found frozen and be called again.
constexpr std::chrono::milliseconds kFilePatience(30'000);
// Even a healthy broker needs a moment to make room.
constexpr std::chrono::milliseconds kLeastWaitForRoom(1000);
// A stop that is not preceded by the stream's end waits no longer than this for a silent broker.
constexpr std::chrono::milliseconds kLastChance(500);
constexpr std::string_view kSwitchedOff = "none";

MqttSettings mqtt_settings(const PublishSettings& settings) {
  camera::Login login = camera::split_login(settings.location);
  if (!settings.password_file.empty()) login.password = read_password(settings.password_file);
  return {parse_mqtt_address(login.location),
          login.user,
          login.password,
          settings.client_id,
          settings.ca_file,
          settings.cert_file,
          settings.key_file};
}

// It lies outside the messages' own tree, whose subscribers expect nothing but frames or events.
std::string state_topic_for(const PublishSettings& settings, const MqttAddress& address) {
  if (settings.state_topic == kSwitchedOff) return {};
  check_topic("state-topic", settings.state_topic);
  return settings.state_topic.empty() ? "camera-state/" + address.topic : settings.state_topic;
}

// A process may have no home that it can write. That is only told once it has an event to keep.
std::unique_ptr<Spool> open_spool(const PublishSettings& settings, const MqttSettings& mqtt) {
  if (settings.spool == kSwitchedOff) return nullptr;
  if (!settings.spool.empty()) Spool::require_usable(settings.spool);
  const std::filesystem::path root = settings.spool.empty() ? Spool::default_root().string() : settings.spool;
  return std::make_unique<Spool>(std::filesystem::absolute(root) / spool_name(mqtt));
}

std::string spooled_note(const Deliveries& counts) {
  return counts.spooled == 0 ? ""
                             : concat(" The spool keeps ", counted(counts.spooled, "event"), " for the next start.");
}

}  // namespace

std::string shown_location(const std::string& location) {
  if (!is_mqtt_address(location) && !mentions(location, "://")) return location;
  return TextPtr(g_utf8_make_valid(camera::redact(location).c_str(), -1)).get();
}

BrokerOutput::BrokerOutput(GstElement* element, const PublishSettings& settings, const std::string& element_name)
    : element_(element),
      place_(shown_location(settings.location)),
      drain_timeout_(settings.drain_timeout),
      states_(settings.stream_name, element_name) {
  const MqttSettings mqtt = mqtt_settings(settings);
  state_topic_ = state_topic_for(settings, mqtt.address);
  std::unique_ptr<Transport> transport = make_mqtt_transport(mqtt);
  outbox_ = std::make_unique<Outbox>(
      std::move(transport), MessageQueue::Bounds{static_cast<std::size_t>(settings.queue_size)},
      open_spool(settings, mqtt), [this](Outbox::News news, const std::string& text) { tell(news, text); });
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

bool BrokerOutput::send(std::string message, Worth worth, const std::stop_token& give_up) {
  outbox_->post(std::move(message), worth, is_live_ ? Outbox::Overflow::drop : Outbox::Overflow::keep);
  if (is_live_) return true;
  const Outbox::Wait wait = outbox_->await_room(std::max(patience(), kLeastWaitForRoom), give_up);
  if (wait == Outbox::Wait::stalled) {
    has_stalled_ = true;
    require_delivery();
  }
  return wait == Outbox::Wait::done;
}

bool BrokerOutput::end(const std::stop_token& give_up) {
  // A source also ends its stream after our own error.
  const Outbox::Wait wait = has_failed_ ? Outbox::Wait::done : outbox_->drain(patience(), give_up);
  if (wait == Outbox::Wait::given_up) return false;
  change_state([&] { return states_.stop(); });
  if (wait == Outbox::Wait::stalled) {
    has_stalled_ = true;
    const Deliveries counts = deliveries();
    tell(Outbox::News::bad, concat("The stream has ended with ", counted(counts.queued, "message"), " not delivered.",
                                   spooled_note(counts)));
  }
  return true;
}

void BrokerOutput::close(const std::string& stream_name) {
  if (is_closed_) return;  // A later start has failed.
  change_state([&] { return states_.stop(); });
  is_closed_ = true;
  const std::uint64_t lost = outbox_->close(std::min(kLastChance, patience()));
  const Deliveries counts = deliveries();
  if (lost + counts.spooled == 0) return;
  // The bus is told too, but few applications still read it by now.
  const std::string loss = concat(" Stopping lost ", lost, " of the messages of \"", stream_name, "\".");
  g_log("torchpublish", G_LOG_LEVEL_MESSAGE, "%s",
        concat(place_, ':', lost > 0 ? loss : "", spooled_note(counts)).c_str());
}

// A camera will be started again, and then sends what is in the spool. Whoever plays a file expects the job to be done.
void BrokerOutput::require_delivery() {
  const Deliveries counts = deliveries();
  const bool is_stuck = has_stalled_ && counts.queued > (is_live_ ? counts.spooled : 0);
  if ((counts.lost == 0 && !is_stuck) || has_failed_.exchange(true)) return;
  std::string text = place_ + ':';
  if (counts.lost > 0) text += concat(" This run lost ", counted(counts.lost, "message"), ". ", counts.why_lost);
  if (is_stuck) {
    text += concat(" Gave up waiting for the broker, with ", counted(counts.queued, "message"), " not delivered. ",
                   counts.why_queued.empty() ? "It confirms nothing. Check the broker." : counts.why_queued,
                   " To wait longer, raise drain-timeout.");
  }
  throw Error(Error::Kind::output, text + spooled_note(counts));
}

std::chrono::milliseconds BrokerOutput::patience() const {
  if (drain_timeout_ >= 0) return std::chrono::milliseconds(drain_timeout_);
  return is_live_ ? kLivePatience : kFilePatience;
}

void BrokerOutput::tell(Outbox::News news, const std::string& text) const {
  guarded(element_, [&] { (news == Outbox::News::good ? post_info : post_warning)(element_, place_ + ": " + text); });
}

}  // namespace gsttorch
