// Sums of events. Their size does not grow with the number of events.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "apps/detect/answers.hpp"

namespace gsttorch::app::survey {

struct Event {
  double time = 0;  // On its input's scale.
  std::uint64_t track_id = 0;
  std::size_t zone = 0;   // An index into the zones.
  std::size_t label = 0;  // An index into the survey's labels.
  bool inward = false;
  std::optional<double> speed_kmh;
  std::optional<double> dwell_seconds;
  std::vector<Answer> answers;
};

// Speeds, to a tenth of a km/h.
class Distribution {
 public:
  void add(double value) { ++tenths_[std::lround(value * 10)]; }
  void add(const Distribution& other) {
    for (const auto& [tenths, count] : other.tenths_) tenths_[tenths] += count;
  }

  std::uint64_t count() const { return count_below(INFINITY); }

  std::uint64_t count_below(double limit) const {
    std::uint64_t sum = 0;
    for (const auto& [tenths, count] : tenths_) sum += static_cast<double>(tenths) < limit * 10 - 0.01 ? count : 0;
    return sum;
  }

  std::optional<double> mean() const {
    if (tenths_.empty()) return std::nullopt;
    double sum = 0;
    for (const auto& [tenths, count] : tenths_) sum += static_cast<double>(tenths) * static_cast<double>(count);
    return sum / 10 / static_cast<double>(count());
  }

  // It interpolates as a spreadsheet's PERCENTILE does.
  std::optional<double> percentile(double share) const {
    if (tenths_.empty()) return std::nullopt;
    const double rank = share * static_cast<double>(count() - 1);
    return std::lerp(at_rank(std::floor(rank)), at_rank(std::ceil(rank)), rank - std::floor(rank));
  }

 private:
  double at_rank(double rank) const {
    for (const auto& [tenths, count] : tenths_) {
      rank -= static_cast<double>(count);
      if (rank < 0) return static_cast<double>(tenths) / 10;
    }
    return 0;
  }

  std::map<long, std::uint64_t> tenths_;
};

// The speed that traffic engineers go by: 85% of the vehicles are no faster.
inline constexpr double kUsualPercentile = 0.85;

struct Tally {
  std::uint64_t count = 0;
  Distribution speeds;
  std::uint64_t stays = 0;
  double total_dwell = 0;
  double longest_dwell = 0;

  void add(const Event& event) {
    ++count;
    if (event.speed_kmh) speeds.add(*event.speed_kmh);
    if (!event.dwell_seconds) return;
    ++stays;
    total_dwell += *event.dwell_seconds;
    longest_dwell = std::max(longest_dwell, *event.dwell_seconds);
  }

  void add(const Tally& other) {
    count += other.count;
    speeds.add(other.speeds);
    stays += other.stays;
    total_dwell += other.total_dwell;
    longest_dwell = std::max(longest_dwell, other.longest_dwell);
  }

  std::optional<double> mean_dwell() const {
    return stays == 0 ? std::nullopt : std::optional(total_dwell / static_cast<double>(stays));
  }
  std::optional<double> max_dwell() const { return stays == 0 ? std::nullopt : std::optional(longest_dwell); }
};

struct TwoWayTally {
  Tally in;
  Tally out;

  void add(const Event& event) { (event.inward ? in : out).add(event); }
  void add(const TwoWayTally& other) {
    in.add(other.in);
    out.add(other.out);
  }
  std::uint64_t count() const { return in.count + out.count; }
};

// One zone's, by the index of the label.
using ClassTallies = std::map<std::size_t, TwoWayTally>;

inline TwoWayTally sum_of(const ClassTallies& classes) {
  TwoWayTally sum;
  for (const auto& [label, tally] : classes) sum.add(tally);
  return sum;
}

struct InAndOut {
  std::uint64_t in = 0;
  std::uint64_t out = 0;

  void add(const Event& event) { ++(event.inward ? in : out); }
  InAndOut operator-(const InAndOut& other) const { return {in - other.in, out - other.out}; }
};

// One zone's events, by the answer to one attribute.
struct AnswerTally {
  static constexpr std::size_t kMostAnswers = 1000;  // Nearly every text that is read is a new one.

  std::map<std::string, InAndOut> answers;
  InAndOut answered;

  void add(const Event& event, const std::string& answer) {
    answered.add(event);
    if (answers.size() < kMostAnswers || answers.contains(answer)) answers[answer].add(event);
  }
};

// By the attribute's name.
using AttributeTallies = std::map<std::string, AnswerTally>;

}  // namespace gsttorch::app::survey
