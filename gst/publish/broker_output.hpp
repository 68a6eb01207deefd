#pragma once

#include "engine/sinks/outbox.hpp"
#include "gst/publish/camera_states.hpp"
#include "gst/publish/settings.hpp"

namespace gsttorch {

// Replaces the password of an address with ***. A path is returned as it is.
std::string shown_location(const std::string& location);

// One run of a torchpublish whose location is a broker. It applies backpressure, and reports lost messages.
class BrokerOutput {
 public:
  // The element must outlast close(). Throws Error.
  BrokerOutput(GstElement* element, const PublishSettings& settings, const std::string& element_name);

  // These three are for the streaming thread.
  void set_live(bool live);
  // Waits for room unless the source is live. Returns false if it is cancelled. Throws Error if the broker stays away.
  bool send(std::string message, MessagePriority priority, const std::stop_token& cancel);
  // Waits for the queue to empty. Returns false if it is cancelled.
  bool end(const std::stop_token& cancel);

  // The others are for any thread.
  void report(const CameraReport& camera);
  // Call this once no data flows. It logs how many messages are lost.
  void close(const std::string& stream_name);
  // Throws Error, once in a run, unless every message has reached the broker or may wait in the spool.
  void require_delivery();
  DeliveryStats delivery_stats() const { return outbox_->delivery_stats(); }

 private:
  std::chrono::milliseconds timeout() const;
  void post_message(Outbox::Severity severity, const std::string& text) const;
  template <class Change>
  void change_state(const Change& change);

  GstElement* const element_;
  const std::string shown_location_;
  const int drain_timeout_;
  std::string state_topic_;  // It is empty if no state is published.
  std::unique_ptr<Outbox> outbox_;

  std::atomic<bool> is_live_{false};
  std::atomic<bool> has_stalled_{false};
  std::atomic<bool> has_failed_{false};
  std::atomic<bool> is_closed_{false};

  std::mutex states_mutex_;  // Lock it before the outbox's mutex.
  CameraStates states_;
};

}  // namespace gsttorch
