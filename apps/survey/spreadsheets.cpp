#include "apps/survey/spreadsheets.hpp"

#include <deque>
#include <utility>

#include "apps/survey/csv_file.hpp"

namespace gsttorch::app::survey {
namespace {

const char* direction_name(bool inward) {
  return inward ? "in" : "out";
}

// Finds the busiest hour that starts with an interval.
class PeakFinder {
 public:
  explicit PeakFinder(const Steps& steps) {
    const auto seconds = static_cast<int>(steps.seconds);
    const int in_hour = kSecondsInHour / seconds;
    if (kSecondsInHour % seconds == 0 && steps.last - steps.first + 1 >= in_hour) length_ = kSecondsInHour;
    length_ = std::max(length_, steps.seconds);
  }

  void add(Period interval, std::uint64_t count) {
    recent_.push_back({interval, count});
    sum_ += count;
    for (; interval.end - recent_.front().period.start > length_; recent_.pop_front()) sum_ -= recent_.front().count;
    const double start = recent_.front().period.start;
    if (sum_ > best_.count) best_ = {{start, start + length_}, sum_};
  }

  const Peak& peak() const { return best_; }

 private:
  double length_ = 0;
  std::deque<Peak> recent_;
  std::uint64_t sum_ = 0;
  Peak best_;
};

// Takes one input's events in the order of their times, and writes each interval's rows when it is over.
class CountRows {
 public:
  CountRows(const Findings& findings, const Recording& recording, CsvFile& file)
      : findings_(findings),
        recording_(recording),
        file_(file),
        input_(text_cell(recording.shown)),
        steps_(recording.period, recording.scale, findings.interval),
        index_(steps_.first),
        zones_(findings.zones.size()),
        peaks_(findings.zones.size(), PeakFinder(steps_)) {}

  void add(const Event& event) {
    write_before(steps_.index_of(event.time));
    zones_[event.zone][event.label].add(event);
  }

  std::vector<Peak> finish() {
    write_before(steps_.last + 1);
    std::vector<Peak> peaks(peaks_.size());
    std::ranges::transform(peaks_, peaks.begin(), &PeakFinder::peak);
    return peaks;
  }

 private:
  void write_before(std::int64_t end) {
    while (index_ < end) {
      write_interval(steps_.at(index_));
      index_ = std::min(end, next_index());
    }
  }

  // A clock that jumps by years must not fill the disk with empty rows.
  std::int64_t next_index() const {
    constexpr std::int64_t kMostUnwatchedIntervals = 20000;
    const std::vector<Period>& periods = recording_.coverage.periods();
    const auto next = std::ranges::lower_bound(periods, steps_.at(index_).end, {}, &Period::end);
    const std::int64_t watched = next == periods.end() ? steps_.last : steps_.index_of(next->start);
    return watched - index_ > kMostUnwatchedIntervals ? watched : index_ + 1;
  }

  void write_interval(Period period) {
    const double covered = recording_.coverage.seconds_in(period);
    const std::string start = recording_.scale.text(period.start);
    const std::string end = recording_.scale.text(period.end);
    const std::string time_zone = recording_.scale.zone(period.start);
    const char* complete = Coverage::is_complete(covered, period.seconds()) ? "yes" : "no";
    for (std::size_t zone = 0; zone < zones_.size(); ++zone) {
      ClassTallies classes = std::exchange(zones_[zone], {});
      peaks_[zone].add(period, sum_of(classes).count());
      const std::string name = text_cell(findings_.zones[zone].name);
      for (const bool inward : {true, false}) {
        const auto write_row = [&](const std::string& label, const Tally& tally) {
          const std::uint64_t timed = tally.speeds.count();
          file_.add_row({input_, name, direction_name(inward), text_cell(label), start, end,
                         std::to_string(tally.count), complete, fixed(covered, 1),
                         findings_.zones[zone].measures_speed() ? std::to_string(timed) : "",
                         fixed(tally.speeds.mean(), 1), fixed(tally.speeds.percentile(kUsualPercentile), 1),
                         fixed(tally.mean_dwell(), 1), fixed(tally.max_dwell(), 1), time_zone});
        };
        const std::map<std::string, std::size_t>& labels = findings_.labels_of_zone[zone];
        for (const auto& [text, label] : labels) write_row(text, inward ? classes[label].in : classes[label].out);
        if (labels.empty()) write_row("", {});
      }
    }
  }

  const Findings& findings_;
  const Recording& recording_;
  CsvFile& file_;
  const std::string input_;
  const Steps steps_;
  std::int64_t index_;
  std::vector<ClassTallies> zones_;  // In the current interval.
  std::vector<PeakFinder> peaks_;
};

void write_event(CsvFile& file, const Findings& findings, const Recording& recording, const Event& event) {
  const Zone& zone = findings.zones[event.zone];
  const char* passage = event.inward ? "enter" : "leave";
  file.add_row({text_cell(recording.shown), recording.scale.text_with_milliseconds(event.time),
                fixed(event.time - recording.zero, 3), text_cell(zone.name), zone.is_line() ? "cross" : passage,
                direction_name(event.inward), text_cell(findings.labels[event.label]), std::to_string(event.track_id),
                fixed(event.speed_kmh, 1), fixed(event.dwell_seconds, 3), recording.scale.zone(event.time)},
               answer_cells(findings.attributes, event.answers));
}

void add_to(Counts& counts, const Event& event) {
  counts.zones[event.zone][event.label].add(event);
  if (event.zone >= kMostDetailedZones) return;
  if (counts.timeline) counts.timeline->add(event);
  for (const Answer& answer : event.answers) counts.attributes[event.zone][answer.attribute].add(event, answer.text);
}

// Positions in different videos have nothing in common, so only clock times make one timeline.
std::optional<Timeline> shared_timeline(const Findings& findings) {
  Period period = findings.recordings.front().period;
  for (const Recording& recording : findings.recordings) {
    if (!recording.scale.is_clock) return std::nullopt;
    period = {std::min(period.start, recording.period.start), std::max(period.end, recording.period.end)};
  }
  Timeline timeline(period, {.is_clock = true}, findings.interval);
  for (const Recording& recording : findings.recordings) timeline.add(recording.coverage);
  return timeline;
}

}  // namespace

void write_spreadsheets(Findings& findings, EventSpool& spool, const std::filesystem::path& folder) {
  CsvFile events(folder / kEventsFile,
                 {"input", "time", "seconds", "zone", "type", "direction", "class", "track_id", "speed_kmh",
                  "dwell_seconds", "time_zone"},
                 answer_headings(findings.attributes));
  CsvFile counts(folder / kCountsFile,
                 {"input", "zone", "direction", "class", "start", "end", "count", "complete", "covered_seconds",
                  "timed", "mean_speed_kmh", "p85_speed_kmh", "mean_dwell_seconds", "max_dwell_seconds", "time_zone"});
  findings.overall = {std::vector<ClassTallies>(findings.zones.size()), shared_timeline(findings)};
  for (Recording& recording : findings.recordings) {
    recording.in_and_out.resize(2 * std::min(findings.zones.size(), kMostDetailedZones));
    if (recording.is_detailed) {
      recording.counts.zones.resize(findings.zones.size());
      recording.counts.timeline.emplace(recording.period, recording.scale, findings.interval).add(recording.coverage);
    }
    CountRows rows(findings, recording, counts);
    spool.replay(recording.events, [&](const Event& event) {
      write_event(events, findings, recording, event);
      rows.add(event);
      add_to(findings.overall, event);
      if (recording.is_detailed) add_to(recording.counts, event);
      if (event.zone < kMostDetailedZones) ++recording.in_and_out[2 * event.zone + (event.inward ? 0 : 1)];
    });
    std::vector<Peak> peaks = rows.finish();
    if (recording.is_detailed) recording.counts.peaks = std::move(peaks);
  }
  for (const Recording& recording : findings.missing) CountRows(findings, recording, counts).finish();
  events.commit();
  counts.commit();
}

}  // namespace gsttorch::app::survey
