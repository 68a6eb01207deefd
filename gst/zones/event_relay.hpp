// Gets each event of torchzones into the lines of a torchpublish once, whatever becomes of the frames between them.
#pragma once

#include <gst/gst.h>

#include <condition_variable>
#include <functional>
#include <span>
#include <thread>

#include "engine/analytics/zones/zone_result.hpp"
#include "engine/sinks/json_line.hpp"

namespace gsttorch {

// A stream's last events belong in the line of its last frame. So a line that might be that one waits a little for the
// next frame, unless the source is live. If it has gone, they get a closing line. The frames themselves never wait.
class EventRelay {
 public:
  // Takes each record when it is due, with its events put right, and returns false if a flush cut it short. It is
  // called by one thread at a time, which may be the relay's own.
  using Send = std::function<bool(const FrameRecord&)>;

  // With `events_alone`, a record only lends its events their stream and frame, and so it need not wait.
  EventRelay(GstElement* element, bool events_alone, Send send)
      : element_(element), events_alone_(events_alone), send_(std::move(send)) {}

  // Returns false if a flush cut it short.
  bool pass(FrameRecord record, bool from_file);
  // For each event on the sink pad.
  void follow(GstEvent* event);
  // No more frames will come.
  void finish();

 private:
  using Clock = std::chrono::steady_clock;

  std::shared_ptr<EventReader> reader_of(const std::shared_ptr<EventLog>& log);
  bool release(std::span<const std::shared_ptr<const ZoneResult>> next_frame);
  void release_overdue_lines(const std::stop_token& stop);

  GstElement* const element_;
  const bool events_alone_;
  const Send send_;
  const Clock::time_point started_ = Clock::now();

  std::mutex mutex_;  // Held during send_, which keeps the lines in order.
  std::vector<std::shared_ptr<EventReader>> readers_;
  std::vector<std::shared_ptr<EventReader>> of_last_frame_;  // One for each torchzones that it passed.
  FrameRecord closing_{.closing = true};
  std::optional<FrameRecord> waiting_;
  Clock::time_point waiting_since_;
  bool has_timed_out_ = false;
  std::jthread timer_;  // Last, so that it ends first.
};

}  // namespace gsttorch
