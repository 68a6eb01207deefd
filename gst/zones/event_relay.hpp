// Gets each event of torchzones into the lines of a torchpublish once, whatever becomes of the frames between them.
#pragma once

#include <gst/gst.h>

#include "engine/publish/json_line.hpp"
#include "engine/zones/event_log.hpp"

namespace gsttorch {

// What torchzones leaves on each frame, as a PrivateMeta.
struct EventMark {
  static constexpr const char* kMetaName = "GstTorchEventMark";
  std::shared_ptr<EventLog> log;
  EventLog::Mark mark;
  bool live = false;
  bool undecided = false;  // If the stream ends here, more events may follow. Never set for a live one.
};

// A stream's last events belong in the line of its last frame. So a line that might be that one waits for the next
// frame, unless the source is live. The frames themselves never wait. For the streaming thread.
class EventRelay {
 public:
  // With `events_alone`, a record only lends its events their stream and frame, and so it need not wait.
  explicit EventRelay(bool events_alone = false) : events_alone_(events_alone) {}

  // These two return the records that are now due, with their events put right.
  std::vector<FrameRecord> pass(GstBuffer* buffer, FrameRecord record);
  // For the end of a stream, the start of the next, and a stop.
  std::vector<FrameRecord> end_stream();

  static bool ends_stream(GstEvent* event) {
    const GstEventType type = GST_EVENT_TYPE(event);
    return type == GST_EVENT_EOS || type == GST_EVENT_STREAM_START || type == GST_EVENT_SEGMENT_DONE;
  }

 private:
  std::shared_ptr<EventReader> reader_of(const std::shared_ptr<EventLog>& log);
  std::vector<FrameRecord> release(std::span<const EventMark* const> next_frame);

  bool events_alone_;
  std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
  std::vector<std::shared_ptr<EventReader>> readers_;
  std::vector<std::shared_ptr<EventReader>> of_last_frame_;  // One for each torchzones that it passed.
  std::optional<FrameRecord> waiting_;
};

}  // namespace gsttorch
