#include "apps/detect/tally.hpp"

#include <algorithm>
#include <functional>
#include <nlohmann/json.hpp>
#include <utility>

#include "apps/common/console.hpp"
#include "engine/core/text.hpp"

namespace gsttorch::app {
namespace {

// Reads a line without building its tree, since it runs for every frame.
class LineCounter final : public nlohmann::json_sax<nlohmann::json> {
 public:
  explicit LineCounter(InputTally& tally) : tally_(tally), known_track_(tally.newest_track) {}

  bool is_closing() const { return is_closing_; }

  bool key(string_t& name) override {
    if (depth_ == kLine) line_key_ = name;
    if (depth_ == kObject) object_key_ = name;
    if (depth_ == answer_depth() - 1) attribute_ = name;
    is_answer_ = depth_ == answer_depth() && (name == "label" || name == "text");
    return true;
  }

  bool string(string_t& value) override {
    if (is_at("label")) label_ = value;
    if (is_answer_ && line_key_ == "objects") answers_[attribute_] = value;
    if (is_answer_ && line_key_ != "objects") tally_.answers.add(attribute_, value, 1);
    return true;
  }

  bool number_unsigned(number_unsigned_t value) override {
    if (is_at("track_id")) track_ = static_cast<std::int64_t>(value);
    return true;
  }

  bool boolean(bool value) override {
    if (is_at("predicted")) is_predicted_ = value;
    if (depth_ == kLine && line_key_ == "closing") is_closing_ = value;
    return true;
  }

  bool start_object(std::size_t /*size*/) override { return ++depth_ > 0; }

  bool end_object() override {
    if (depth_-- != kObject || line_key_ != "objects") return true;
    count_answers(std::exchange(answers_, {}));
    ClassTally& counts = tally_.classes[label_];
    counts.detections += std::exchange(is_predicted_, false) ? 0 : 1;
    counts.tracks += track_ > known_track_ ? 1 : 0;
    tally_.newest_track = std::max(tally_.newest_track, std::exchange(track_, -1));
    return true;
  }

  bool null() override { return true; }
  bool number_integer(number_integer_t /*value*/) override { return true; }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }
  bool start_array(std::size_t /*size*/) override { return true; }
  bool end_array() override { return true; }
  bool parse_error(std::size_t /*at*/, const std::string& /*token*/,
                   const nlohmann::json::exception& /*error*/) override {
    return false;
  }

 private:
  static constexpr int kLine = 1;
  static constexpr int kObject = 2;

  void count_answers(const TrackAnswers::Answers& answers) {
    if (!tally_.is_tracked) {
      tally_.answers.add(answers);
    } else if (track_ >= 0 && !answers.empty()) {
      tally_.track_answers.update(track_, answers, tally_.answers);
    }
  }

  bool is_at(std::string_view key) const { return depth_ == kObject && object_key_ == key && line_key_ == "objects"; }

  // Where the keys of an answer lie, within the attributes of a line or an object. Elsewhere it is 0.
  int answer_depth() const {
    if (line_key_ == "attributes") return kLine + 2;
    return line_key_ == "objects" && object_key_ == "attributes" ? kObject + 2 : 0;
  }

  InputTally& tally_;
  const std::int64_t known_track_;
  int depth_ = 0;
  std::string line_key_;
  std::string object_key_;
  std::string label_;
  std::string attribute_;
  TrackAnswers::Answers answers_;
  bool is_answer_ = false;
  std::int64_t track_ = -1;
  bool is_predicted_ = false;
  bool is_closing_ = false;
};

using TableRow = std::vector<std::string>;

// The first column is text, and the others are numbers.
void print_table(std::vector<TableRow> rows) {
  constexpr int kWidestName = 40;
  std::vector<int> widths(rows.front().size());
  for (TableRow& row : rows) {
    row.front() = printable(row.front());
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], columns_of(row[i]));
  }
  for (const TableRow& row : rows) {
    std::string line = fit_to(row.front(), std::min(widths.front(), kWidestName));
    for (std::size_t i = 1; i < row.size(); ++i) line += std::string(widths[i] + 2 - row[i].size(), ' ') + row[i];
    say(line);
  }
}

}  // namespace

void AnswerCounts::add(const std::string& attribute, const std::string& answer, std::uint64_t count) {
  constexpr std::size_t kMostAnswers = 5000;  // Nearly every text that is read is a new one.
  if (answer.empty()) return;
  std::map<std::string, std::uint64_t>& counts = attributes[attribute];
  if (counts.size() < kMostAnswers || counts.contains(answer)) counts[answer] += count;
}

void AnswerCounts::add(const std::map<std::string, std::string>& answers) {
  for (const auto& [attribute, answer] : answers) add(attribute, answer, 1);
}

void TrackAnswers::update(std::int64_t track, const Answers& answers, AnswerCounts& counts) {
  constexpr std::size_t kMostTracks = 20000;  // Far more than are in view or hidden at one time.
  Track& kept = tracks_[track];
  kept.last_update = ++updates_;
  for (const auto& [attribute, answer] : answers) kept.answers[attribute] = answer;
  if (tracks_.size() <= kMostTracks) return;
  std::vector<std::uint64_t> times;
  times.reserve(tracks_.size());
  for (const auto& [id, each] : tracks_) times.push_back(each.last_update);
  const auto median = times.begin() + std::ssize(times) / 2;
  std::ranges::nth_element(times, median);
  std::erase_if(tracks_, [&](const auto& entry) {
    const bool is_over = entry.second.last_update < *median;
    if (is_over) counts.add(entry.second.answers);
    return is_over;
  });
}

void TrackAnswers::add_to(AnswerCounts& counts) const {
  for (const auto& [id, track] : tracks_) counts.add(track.answers);
}

bool InputTally::add(std::string_view line) {
  LineCounter counter(*this);
  nlohmann::json::sax_parse(line.data(), line.data() + line.size(), &counter);
  last_line = line;
  frames += counter.is_closing() ? 0 : 1;
  return !counter.is_closing();
}

void RunTally::add(const InputTally& input) {
  const nlohmann::json last = nlohmann::json::parse(input.last_line, nullptr, false);
  const std::scoped_lock lock(mutex_);
  frames_ += input.frames;
  for (const auto& [label, counts] : input.classes) {
    ClassTally& total = classes_[label];
    total.detections += counts.detections;
    total.tracks += counts.tracks;
    ++total.inputs;
  }
  for (const auto& [attribute, counts] : input.answers.attributes) {
    for (const auto& [answer, count] : counts) answers_.add(attribute, answer, count);
  }
  input.track_answers.add_to(answers_);
  if (!last.contains("zones")) return;
  for (const nlohmann::json& zone : last["zones"]) {
    const std::string name = zone.value("name", "");
    auto total = std::ranges::find(zones_, name, &ZoneTally::name);
    if (total == zones_.end()) total = zones_.insert(total, {.name = name});
    total->in += zone.value("in", std::uint64_t{0});
    total->out += zone.value("out", std::uint64_t{0});
    const nlohmann::json classes = zone.value("classes", nlohmann::json::object());
    for (const auto& entry : classes.items()) {
      total->classes[entry.key()].first += entry.value().value("in", std::uint64_t{0});
      total->classes[entry.key()].second += entry.value().value("out", std::uint64_t{0});
    }
  }
}

std::uint64_t RunTally::frames() const {
  const std::scoped_lock lock(mutex_);
  return frames_;
}

void RunTally::print(bool has_objects, bool has_tracks) const {
  const std::scoped_lock lock(mutex_);
  if (frames_ == 0) return;
  if (has_objects) print_classes(has_tracks);
  print_answers();
  print_zones();
}

void RunTally::print_classes(bool has_tracks) const {
  constexpr std::size_t kMostClasses = 15;
  std::vector<std::pair<std::string, ClassTally>> classes(classes_.begin(), classes_.end());
  std::ranges::stable_sort(classes, std::greater(), [](const auto& entry) { return entry.second.detections; });
  const std::size_t shown = classes.size() > kMostClasses + 1 ? kMostClasses : classes.size();
  std::vector<TableRow> rows{{"Class", "Detections", "Inputs", "Tracks"}};
  for (std::size_t i = 0; i < shown; ++i) {
    const auto& [label, counts] = classes[i];
    rows.push_back({label, concat(counts.detections), concat(counts.inputs), concat(counts.tracks)});
  }
  for (TableRow& row : rows) row.resize(has_tracks ? 4 : 3);
  classes.empty() ? say("No objects were found.") : print_table(rows);
  if (shown < classes.size()) say(concat("and ", classes.size() - shown, " rarer classes"));
  say("");
}

void RunTally::print_answers() const {
  constexpr std::size_t kMostShown = 10;
  for (const auto& [attribute, counts] : answers_.attributes) {
    std::vector<std::pair<std::string, std::uint64_t>> answers(counts.begin(), counts.end());
    std::ranges::stable_sort(answers, std::greater(), [](const auto& entry) { return entry.second; });
    answers.resize(std::min(answers.size(), kMostShown));
    std::vector<TableRow> rows{{"Attribute " + attribute, "Answers"}};
    rows.reserve(answers.size() + 1);
    for (const auto& [answer, count] : answers) rows.push_back({answer, concat(count)});
    print_table(rows);
    if (answers.size() < counts.size()) say("and rarer answers");
    say("");
  }
}

void RunTally::print_zones() const {
  if (zones_.empty()) return;
  std::vector<TableRow> rows{{"Zone", "In", "Out"}};
  for (const ZoneTally& zone : zones_) {
    rows.push_back({zone.name, concat(zone.in), concat(zone.out)});
    for (const auto& [label, counts] : zone.classes)
      rows.push_back({"  " + label, concat(counts.first), concat(counts.second)});
  }
  print_table(rows);
  say("");
}

}  // namespace gsttorch::app
