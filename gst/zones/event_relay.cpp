#include "gst/zones/event_relay.hpp"

#include <utility>

#include "gst/common/private_meta.hpp"

namespace gsttorch {
namespace {

void add_to_report(ZoneReport& report, const std::vector<ZoneEvent>& events, const std::vector<ZoneState>& zones) {
  report.events.insert(report.events.end(), events.begin(), events.end());
  report.zones.insert(report.zones.end(), zones.begin(), zones.end());
}

}  // namespace

std::vector<FrameRecord> EventRelay::pass(GstBuffer* buffer, FrameRecord record) {
  const std::vector<const EventMark*> marks = PrivateMeta<EventMark>::all(buffer);
  std::vector<FrameRecord> due = release(marks);
  of_last_frame_.clear();
  bool may_be_last = false;
  ZoneReport report;
  for (const EventMark* each : marks) {
    EventReader& reader = *of_last_frame_.emplace_back(reader_of(each->log));
    add_to_report(report, reader.take_frame(each->mark), reader.zones());
    may_be_last =
        may_be_last || each->undecided || reader.has_final_events() || (!each->live && reader.may_miss_frames());
  }
  if (!marks.empty()) record.counted = std::move(report);
  if (events_alone_ && !marks.empty()) {
    waiting_.emplace();
    waiting_->stream = record.stream;
    waiting_->frame = record.frame;
  } else if (may_be_last) {
    waiting_ = std::move(record);
    return due;
  }
  due.push_back(std::move(record));
  return due;
}

std::vector<FrameRecord> EventRelay::end_stream() {
  return release({});
}

std::vector<FrameRecord> EventRelay::release(std::span<const EventMark* const> next_frame) {
  std::vector<FrameRecord> due;
  if (!waiting_) return due;
  FrameRecord& record = due.emplace_back(std::move(*waiting_));
  waiting_.reset();
  ZoneReport report{.events = record.counted ? std::move(record.counted->events) : std::vector<ZoneEvent>()};
  for (const std::shared_ptr<EventReader>& reader : of_last_frame_) {
    const auto next =
        std::ranges::find_if(next_frame, [&](const EventMark* each) { return reader->reads(*each->log); });
    add_to_report(report, next == next_frame.end() ? reader->take_ending() : reader->take_ending((*next)->mark.entry),
                  reader->zones());
  }
  record.counted = std::move(report);
  return due;
}

std::shared_ptr<EventReader> EventRelay::reader_of(const std::shared_ptr<EventLog>& log) {
  const auto known = std::ranges::find_if(readers_, [&](const auto& reader) { return reader->reads(*log); });
  if (known != readers_.end()) return *known;
  std::erase_if(readers_, [](const auto& reader) { return reader->is_alone(); });
  return readers_.emplace_back(std::make_shared<EventReader>(log, started_));
}

}  // namespace gsttorch
