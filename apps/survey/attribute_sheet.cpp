#include "apps/survey/attribute_sheet.hpp"

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "apps/common/console.hpp"
#include "apps/detect/answers.hpp"
#include "apps/survey/csv_file.hpp"
#include "engine/core/text.hpp"

namespace gsttorch::app {
namespace survey {
namespace {

constexpr const char* kAttributesFile = "attributes.csv";

// Writes one input's rows. A track gets one row, with its last answers, since each is a vote of all looks so far.
class AttributeRows {
 public:
  AttributeRows(CsvFile& file, const std::vector<std::string>& attributes, const std::string& input, bool has_tracks)
      : file_(file), attributes_(attributes), input_(text_cell(input)), has_tracks_(has_tracks) {}

  void read(const nlohmann::json& line) {
    const nlohmann::json& pts = line.at("pts");
    const Row frame{.frame = line.at("frame").dump(),
                    .seconds = pts.is_null() ? "" : fixed(pts.get<double>() / 1e9, 3)};
    if (const std::vector<Answer> answers = answers_of(line); !answers.empty()) write(with_answers(frame, answers));
    std::unordered_map<std::int64_t, const nlohmann::json*> by_id;
    for (const nlohmann::json& object : line.at("objects")) by_id.emplace(object.at("id"), &object);
    for (const nlohmann::json& object : line.at("objects")) {
      const std::vector<Answer> answers = answers_of(object);
      if (answers.empty()) continue;
      Row row = frame;
      row.object = describe(object);
      if (const auto parent = by_id.find(object.value("parent", -1)); parent != by_id.end()) {
        row.parent = describe(*parent->second);
      }
      if (const std::optional<std::uint64_t> track = track_of(object)) {
        Row& kept = tracks_.try_emplace(*track, row).first->second;
        if (kept.parent.track.empty()) kept.parent = row.parent;
        kept = with_answers(std::move(kept), answers);
      } else if (!has_tracks_) {
        write(with_answers(std::move(row), answers));
      }
    }
  }

  void finish() {
    for (const auto& [track, row] : tracks_) write(row);
  }

 private:
  struct Subject {
    std::string label;
    std::string id;
    std::string track;
  };

  struct Row {
    std::string frame;
    std::string seconds;
    Subject object;
    Subject parent;
    std::vector<Answer> answers;
  };

  static std::optional<std::uint64_t> track_of(const nlohmann::json& object) {
    const auto track = object.find("track_id");
    return track == object.end() || track->is_null() ? std::nullopt : std::optional(track->get<std::uint64_t>());
  }

  static Subject describe(const nlohmann::json& object) {
    const std::optional<std::uint64_t> track = track_of(object);
    return {text_cell(object.at("label").get<std::string>()), object.at("id").dump(), track ? concat(*track) : ""};
  }

  static Row with_answers(Row row, const std::vector<Answer>& answers) {
    for (const Answer& answer : answers) {
      std::erase_if(row.answers, [&](const Answer& older) { return older.attribute == answer.attribute; });
      row.answers.push_back(answer);
    }
    return row;
  }

  void write(const Row& row) {
    file_.add_row({input_, row.frame, row.seconds, row.object.label, row.object.id, row.object.track, row.parent.label,
                   row.parent.id, row.parent.track},
                  answer_cells(attributes_, row.answers));
  }

  CsvFile& file_;
  const std::vector<std::string>& attributes_;
  const std::string input_;
  const bool has_tracks_;
  std::map<std::uint64_t, Row> tracks_;
};

class AttributeSheet final : public Extension {
 public:
  std::vector<std::string> reserved_names() const override { return {kAttributesFile}; }
  bool is_wanted(const DetectRun& run) override { return !run.out.empty(); }
  void start(const DetectRun& run) override { run_ = run; }

  std::vector<std::string> concluding_names() const override {
    return run_.attributes.empty() ? std::vector<std::string>() : reserved_names();
  }

  std::vector<std::string> outdated_names() const override {
    return run_.attributes.empty() ? reserved_names() : std::vector<std::string>();
  }

  void conclude(const std::vector<InputResults>& results, const std::filesystem::path& folder) override {
    if (run_.attributes.empty()) return;
    CsvFile file(
        folder / kAttributesFile,
        {"input", "frame", "seconds", "class", "id", "track_id", "parent_class", "parent_id", "parent_track_id"},
        answer_headings(run_.attributes));
    for (const InputResults& result : results) add_rows(file, result);
    file.commit();
    say(concat("The attributes are listed in ", (run_.out / kAttributesFile).string(), '.'));
  }

 private:
  void add_rows(CsvFile& file, const InputResults& result) const {
    const bool has_tracks = run_.tracks && result.input.kind != Input::Kind::picture;
    AttributeRows rows(file, run_.attributes, result.input.shown, has_tracks);
    std::ifstream lines(result.lines);
    bool is_damaged = false;
    for (std::string text; std::getline(lines, text);) {
      try {
        rows.read(nlohmann::json::parse(text));
      } catch (const nlohmann::json::exception&) {
        is_damaged = true;
      }
    }
    rows.finish();
    if (is_damaged || !lines.eof()) {
      warn(concat(result.lines, " is damaged, so ", kAttributesFile, " may lack rows. Delete it, and run again."));
    }
  }

  DetectRun run_;
};

}  // namespace
}  // namespace survey

std::shared_ptr<Extension> make_attribute_sheet() {
  return std::make_shared<survey::AttributeSheet>();
}

}  // namespace gsttorch::app
