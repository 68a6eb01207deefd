#include "apps/survey/survey.hpp"

#include <glib.h>

#include <map>
#include <utility>

#include "apps/common/console.hpp"
#include "apps/media/partial_file.hpp"
#include "apps/survey/report/report.hpp"
#include "apps/survey/results_reader.hpp"
#include "apps/survey/scene_picture.hpp"
#include "apps/survey/spreadsheets.hpp"
#include "engine/analytics/zones/zones_file.hpp"
#include "engine/core/text.hpp"

namespace gsttorch::app {
namespace survey {
namespace {

constexpr const char* kStartFromName = "name";

double time_now() {
  return static_cast<double>(g_get_real_time()) / G_USEC_PER_SEC;
}

class Survey final : public Extension {
 public:
  explicit Survey(std::shared_ptr<const SurveyOptions> options) : options_(std::move(options)) {}

  std::vector<std::string> reserved_names() const override { return concluding_names(); }
  std::vector<std::string> concluding_names() const override { return {kEventsFile, kCountsFile, kReportFile}; }

  bool is_wanted(const DetectRun& run) override {
    interval_ = parse_interval(options_->interval.value_or("15m"));
    if (const std::string start = options_->start.value_or(kStartFromName); start != kStartFromName) {
      start_ = parse_clock_time(start);
      if (!start_ || *start_ < 0) {
        throw Error(
            Error::Kind::bad_setting,
            concat("--start is \"", start, "\". Give a date and a time such as \"2026-03-02 07:30\", or the word ",
                   kStartFromName, " to read them from each file's name."));
      }
    }
    const bool is_wanted = !run.zones.empty() && !run.out.empty();
    if (!is_wanted && (options_->interval || options_->start)) {
      throw Error(Error::Kind::bad_setting,
                  concat(options_->interval ? "--interval" : "--start",
                         " is for a survey's files, so it needs --zones FILE and --out FOLDER."));
    }
    return is_wanted;
  }

  void start(const DetectRun& run) override {
    run_ = run;
    zones_ = read_zones_file(run.zones);
    started_ = time_now();
  }

  std::unique_ptr<FrameOutput> open(const Input& /*input*/, const std::string& stem,
                                    const std::filesystem::path& folder) override {
    return make_scene_picture(folder / (stem + kSceneEnding));
  }

  void note_missing(const Input& input) override { missing_.push_back(input); }

  void conclude(const std::vector<InputResults>& results, const std::filesystem::path& folder) override {
    const double ended = time_now();
    Findings findings{.zones = zones_, .interval = interval_, .model = run_.model_name, .attributes = run_.attributes};
    add_named_classes(findings);
    std::map<std::filesystem::path, int> uses_of_name;
    for (const InputResults& result : results) ++uses_of_name[result.input.name];
    for (const Input& input : missing_) ++uses_of_name[input.name];
    for (const Input& input : missing_) findings.missing.push_back(recording_of(input, uses_of_name[input.name] > 1));
    EventSpool spool(folder);
    for (const InputResults& result : results) {
      const Input& input = result.input;
      Recording recording = recording_of(input, uses_of_name[input.name] > 1);
      recording.is_whole = result.is_whole;
      recording.is_detailed = findings.recordings.empty() || results.size() <= kMostDetailedInputs;
      recording.scene = run_.out / (result.stem + kSceneEnding);
      read_results(result.lines, recording, findings, spool);
      if (input.is_live()) add_downtime(recording, ended);
      findings.recordings.push_back(std::move(recording));
    }
    if (start_ && std::ranges::count(findings.recordings, false, &Recording::is_live) > 1) {
      warn("Every file is taken to start at the time of --start. If they follow each other, use --start name.");
    }
    write_spreadsheets(findings, spool, folder);
    write_whole_file(folder / kReportFile, report_page(findings), PartialFile::Sync::later);
    say(concat("The survey is in ", run_.out.string(), ": ", kReportFile, ", ", kCountsFile, " and ", kEventsFile,
               '.'));
  }

 private:
  Recording recording_of(const Input& input, bool shares_its_name) const {
    const std::optional<double> start = input.is_live() ? started_ : start_of(input);
    const bool needs_path = input.is_live() || shares_its_name || input.name.empty();
    return {.shown = input.shown,
            .title = needs_path ? input.shown : input.name.string(),
            .is_live = input.is_live(),
            .scale = {.is_clock = start.has_value()},
            .zero = start.value_or(0),
            .period = {start.value_or(0), start.value_or(0)}};
  }

  // A class that a zone asks for gets its rows even if it never came.
  void add_named_classes(Findings& findings) const {
    const auto vocabulary = std::make_shared<const Vocabulary>(Vocabulary{.labels = run_.classes});
    findings.labels_of_zone.resize(zones_.size());
    for (std::size_t index = 0; index < zones_.size(); ++index) {
      const Zone& zone = zones_[index];
      for (std::size_t id = 0; id < run_.classes.size() && !zone.classes.is_all(); ++id) {
        const Detection example{.label = run_.classes[id], .class_id = static_cast<int>(id), .vocabulary = vocabulary};
        if (zone.classes.includes(example)) findings.add_label(index, example.label);
      }
    }
  }

  std::optional<double> start_of(const Input& input) const {
    if (options_->start != kStartFromName) return start_;
    const std::optional<double> start = clock_time_in_name(input.name.filename().string());
    if (!start) {
      warn(
          concat(input.shown,
                 " has no date and time in its name, as in 20260302_073000, so its times are positions in the video."));
    }
    return start;
  }

  // A camera that was down at the start or the end of the run has no lines to show for that time.
  void add_downtime(Recording& recording, double ended) const {
    constexpr double kSecondsToStartOrStop = 5;
    if (recording.period.start - started_ > kSecondsToStartOrStop) recording.period.start = started_;
    if (ended - recording.period.end > kSecondsToStartOrStop) recording.period.end = ended;
  }

  const std::shared_ptr<const SurveyOptions> options_;
  int interval_ = 0;
  std::optional<double> start_;
  DetectRun run_;
  std::vector<Zone> zones_;
  std::vector<Input> missing_;
  double started_ = 0;
};

}  // namespace
}  // namespace survey

std::shared_ptr<Extension> make_survey(std::shared_ptr<const SurveyOptions> options) {
  return std::make_shared<survey::Survey>(std::move(options));
}

}  // namespace gsttorch::app
