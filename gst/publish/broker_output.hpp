#pragma once

#include "engine/sinks/outbox.hpp"
#include "gst/publish/camera_states.hpp"
#include "gst/publish/settings.hpp"

namespace gsttorch {

// With *** for the password of an address. A path is shown as it is, whatever it looks like.
std::string shown_location(const std::string& location);

// One run of a torchpublish whose location is a broker: who waits for whom, and how the run has gone.
class BrokerOutput {
 public:
  // The element must outlast close(). Throws Error.
  BrokerOutput(GstElement* element, const PublishSettings& settings, const std::string& element_name);

  // These three are for the streaming thread.
  void set_live(bool live);
  // Waits for room unless the source is live. False if it gave up. Throws Error if the broker stays away.
  bool send(std::string message, Worth worth, const std::stop_token& give_up);
  // Waits for the queue to empty. False if it gave up.
  bool end(const std::stop_token& give_up);

  // The others are for any thread.
  void report(const CameraReport& camera);
  // Once no data flows. Logs what that loses.
  void close(const std::string& stream_name);
  // Throws Error, once in a run, unless every message has reached the broker or may wait in the spool.
  void require_delivery();
  Deliveries deliveries() const { return outbox_->deliveries(); }

 private:
  std::chrono::milliseconds patience() const;
  void tell(Outbox::News news, const std::string& text) const;
  template <class Change>
  void change_state(const Change& change);

  GstElement* const element_;
  const std::string place_;
  const int drain_timeout_;
  std::string state_topic_;  // Empty if there is none.
  std::unique_ptr<Outbox> outbox_;

  std::atomic<bool> is_live_{false};
  std::atomic<bool> has_stalled_{false};
  std::atomic<bool> has_failed_{false};
  std::atomic<bool> is_closed_{false};

  std::mutex states_mutex_;  // Comes before the outbox's own.
  CameraStates states_;
};

}  // namespace gsttorch
