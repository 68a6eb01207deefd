// Decides what each input's outputs are called and which inputs are finished, and puts the outputs in place.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "apps/common/runner.hpp"
#include "apps/detect/extension.hpp"
#include "apps/detect/output_folder.hpp"

namespace gsttorch::app {

struct PlannedInput {
  enum class Task : std::uint8_t {
    run,
    skip,    // An earlier run finished it.
    ignore,  // It is itself an output of an earlier run.
  };

  Task task = Task::run;
  std::string key;  // Its entry in the record. A camera has none, so nothing of it is ever replaced.
  std::string made_from;
  std::string stem;
  std::string media_ending;  // Of the annotated copy.
};

class OutputPlan {
 public:
  static constexpr const char* kLinesEnding = ".jsonl";

  struct Wishes {
    std::string settings;  // A hash of all that changes the results.
    bool annotates = true;
    std::vector<std::string> reserved_names;
    std::vector<std::string> concluding_names;
    std::vector<std::string> outdated_names;
  };

  // Throws an Error if the folder cannot be used.
  OutputPlan(const std::filesystem::path& folder, const std::vector<Input>& inputs, Wishes wishes);

  const PlannedInput& operator[](std::size_t index) const { return planned_[index]; }
  std::filesystem::path lines_of(std::size_t index) const;

  // Where an input's outputs are written while it runs. A camera's go straight into the output folder.
  std::filesystem::path open(std::size_t index);
  // Puts them in place. Those of an interrupted input get ".partial" before their extension.
  void publish(std::size_t index, const std::filesystem::path& work, Outcome::State state);
  // Has the extensions write what they make of all the results, and puts that in place.
  void conclude(const std::vector<Outcome>& outcomes, const std::vector<std::shared_ptr<Extension>>& extensions);

 private:
  void follow_moved_inputs();
  void ignore_earlier_outputs();
  bool is_finished(const PlannedInput& planned, const RecordEntry& entry) const;
  bool is_free(const std::string& key, const std::string& name) const;
  std::vector<std::string> endings_of(const PlannedInput& planned) const;
  void choose_stems();
  std::vector<EarlierResults> earlier_results(const std::vector<InputResults>& of_this_run) const;
  void publish_summaries(const std::filesystem::path& work, bool covers_camera);

  const std::vector<Input>& inputs_;
  const Wishes wishes_;
  OutputFolder folder_;
  std::vector<PlannedInput> planned_;
};

}  // namespace gsttorch::app
