// Frames may be dropped or repeated on their way from a counter to a publisher, and the last events of a stream come
// after its last frame. So events go by this log, and a frame only marks a place in it.
#pragma once

#include <chrono>
#include <deque>
#include <mutex>

#include "engine/analytics/zones/report.hpp"

namespace gsttorch {

// For any thread.
class EventLog {
 public:
  struct Mark {
    std::uint64_t frame = 0;  // From 1.
    std::uint64_t entry = 0;  // The number of the entries before it. It has one of its own if it has events.
    ZoneReport report;
  };

  Mark add_frame(ZoneReport report);
  // What was decided after a stream's last frame.
  void add_ending(ZoneReport report);

 private:
  friend class EventReader;

  struct Entry {
    ZoneReport report;  // Only an ending has the totals.
    bool is_ending = false;
    std::chrono::steady_clock::time_point added = std::chrono::steady_clock::now();
  };

  void add(Entry entry);
  std::uint64_t end() const { return first_ + entries_.size(); }

  std::mutex mutex_;
  std::uint64_t frames_ = 0;
  std::uint64_t first_ = 0;  // The number of the oldest entry that is kept.
  std::deque<Entry> entries_;
  std::vector<std::weak_ptr<const std::uint64_t>> readers_;  // The next entry of each.
};

// Gives each event of a log once, in order. One thread at a time.
class EventReader {
 public:
  // It leaves out what was logged before `since`, unless a frame brings it.
  EventReader(std::shared_ptr<EventLog> log, std::chrono::steady_clock::time_point since);

  // The events up to those of this frame.
  std::vector<ZoneEvent> take_frame(const EventLog::Mark& mark);
  // The events up to the end of the last frame's stream, if that has come, and is before this entry.
  std::vector<ZoneEvent> take_ending(std::uint64_t before_entry = UINT64_MAX);
  // All that is left, for when no more frames will come.
  std::vector<ZoneEvent> take_rest();

  // With all that has been taken.
  const std::vector<ZoneState>& zones() const { return zones_; }
  // Whether the last frame's stream has ended, with events still to take.
  bool has_final_events() const;
  // Whether the frames after the last one may never come: some have been dropped, or are on their way now.
  bool may_miss_frames() const;

  bool reads(const EventLog& log) const { return log_.get() == &log; }
  // Whether the counter and all its frames have gone.
  bool is_alone() const { return log_.use_count() == 1; }

 private:
  std::optional<std::uint64_t> next_ending() const;
  std::vector<ZoneEvent> take_before(std::uint64_t entry);

  std::shared_ptr<EventLog> log_;
  std::chrono::steady_clock::time_point since_;
  std::shared_ptr<std::uint64_t> next_ = std::make_shared<std::uint64_t>(0);  // Under the log's lock.
  std::vector<ZoneState> zones_;
  std::uint64_t frame_ = 0;
  bool in_stream_ = false;
  bool missed_frames_ = false;
};

}  // namespace gsttorch
