#include "apps/detect/output_plan.hpp"

#include <glib.h>
#include <sys/stat.h>

#include <algorithm>
#include <map>
#include <set>
#include <system_error>
#include <utility>

#include "apps/common/console.hpp"
#include "apps/common/output_names.hpp"
#include "apps/media/media_format.hpp"
#include "engine/core/text.hpp"

namespace gsttorch::app {
namespace {

namespace fs = std::filesystem;

constexpr const char* kPartial = ".partial";

// An input's key is its real path, so these two cannot be mistaken for one.
std::string partial_key(const std::string& key) {
  return "partial:" + key;
}

std::string summary_key(const std::string& name) {
  return "summary:" + name;
}

// The time of the status change also shows a file that was overwritten with its size and time kept.
std::string stamp_of(const std::string& path) {
  struct stat file{};
  stat(path.c_str(), &file);
  return concat(file.st_size, ' ', file.st_mtim.tv_sec, '.', file.st_mtim.tv_nsec, ' ', file.st_ctim.tv_sec, '.',
                file.st_ctim.tv_nsec);
}

std::string time_for_names() {
  const std::unique_ptr<GDateTime, decltype(&g_date_time_unref)> now(g_date_time_new_now_local(), g_date_time_unref);
  return TextPtr(g_date_time_format(now.get(), "%Y%m%d-%H%M%S")).get();
}

}  // namespace

OutputPlan::OutputPlan(const fs::path& folder, const std::vector<Input>& inputs, Wishes wishes)
    : inputs_(inputs),
      wishes_(std::move(wishes)),
      folder_(folder, FileSet(inputs), std::ranges::none_of(inputs, &Input::is_live)),
      planned_(inputs.size()) {
  for (const std::string& name : wishes_.concluding_names) {
    if (!folder_.is_free(summary_key(name), name) && !folder_.is_free("", name + '/')) {
      throw not_ours_to_replace(folder / name);
    }
  }
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    const Input& input = inputs[index];
    PlannedInput& planned = planned_[index];
    planned.media_ending = output_ending_for(input.location);
    if (input.is_live() || !input.problem.empty()) continue;
    std::error_code error;
    planned.key = fs::canonical(input.location, error).string();
    planned.made_from = concat(stamp_of(input.location), ' ', wishes_.settings);
  }
  follow_moved_inputs();
  for (PlannedInput& planned : planned_) {
    if (is_finished(planned, folder_.entry(planned.key))) planned.task = PlannedInput::Task::skip;
  }
  ignore_earlier_outputs();
  choose_stems();
}

// After its folder is renamed or its drive is mounted elsewhere, an input would otherwise get a second set of outputs.
void OutputPlan::follow_moved_inputs() {
  const auto likeness = [](const fs::path& output, const fs::path& input, const std::string& made_from) {
    const std::string size_and_time = made_from.substr(0, made_from.find(' ', made_from.find(' ') + 1));
    return concat(size_and_time, ' ', (output.parent_path() / input.filename()).lexically_normal().string());
  };
  std::map<std::string, std::string> keys;
  for (const auto& [key, entry] : folder_.record().entries()) {
    if (!entry.made_from.empty()) keys[likeness(entry.stem, key, entry.made_from)] = key;
  }
  for (std::size_t index = 0; index < inputs_.size(); ++index) {
    const PlannedInput& planned = planned_[index];
    const auto old = keys.find(likeness(inputs_[index].name, planned.key, planned.made_from));
    if (old == keys.end() || folder_.record().entries().contains(planned.key)) continue;
    if (std::error_code error; fs::exists(old->second, error) || error) continue;
    folder_.hand_over(old->second, planned.key);
    keys.erase(old);
  }
}

// With "*.jpg --out .", each run would otherwise annotate the last one's pictures again.
void OutputPlan::ignore_earlier_outputs() {
  std::map<std::string, const WrittenFile*> outputs;
  const fs::path real_folder = fs::canonical(folder_.path());
  for (const auto& [key, entry] : folder_.record().entries()) {
    for (const WrittenFile& file : entry.files) outputs[(real_folder / file.name).string()] = &file;
  }
  const auto is_output = [&](const PlannedInput& planned) {
    const auto found = outputs.find(planned.key);
    return found != outputs.end() && found->second->is_in(real_folder);
  };
  if (std::ranges::all_of(planned_, is_output)) return;  // The user means them.
  for (PlannedInput& planned : planned_) {
    if (is_output(planned)) planned.task = PlannedInput::Task::ignore;
  }
}

bool OutputPlan::is_finished(const PlannedInput& planned, const RecordEntry& entry) const {
  const auto has = [&](const std::string& ending) {
    return std::ranges::count(entry.files, entry.stem + ending, &WrittenFile::name) > 0;
  };
  return entry.made_from == planned.made_from && has(kLinesEnding) &&
         (!wishes_.annotates || has(planned.media_ending)) &&
         std::ranges::all_of(entry.files, [&](const WrittenFile& file) { return file.is_in(folder_.path()); });
}

bool OutputPlan::is_free(const std::string& key, const std::string& name) const {
  return folder_.is_free(key, name) || folder_.is_free(partial_key(key), name);
}

std::vector<std::string> OutputPlan::endings_of(const PlannedInput& planned) const {
  std::vector<std::string> endings{kLinesEnding, concat(kPartial, kLinesEnding)};
  if (wishes_.annotates) endings.insert(endings.end(), {planned.media_ending, kPartial + planned.media_ending});
  return endings;
}

// An input keeps the stem that it had in earlier runs, unless someone else's file is in the way now.
void OutputPlan::choose_stems() {
  OutputNames names;
  names.reserve_name(OutputFolder::kHiddenName);
  for (const std::string& name : wishes_.reserved_names) names.reserve_name(name);
  for (const auto& [key, entry] : folder_.record().entries()) {
    names.reserve_stem(entry.stem);
    names.reserve_stem(entry.stem + kPartial);
  }
  std::vector<OutputNames::Request> requests;
  std::vector<PlannedInput*> unnamed;
  for (std::size_t index = 0; index < inputs_.size(); ++index) {
    PlannedInput& planned = planned_[index];
    if (!inputs_[index].problem.empty() || planned.task == PlannedInput::Task::ignore) continue;
    planned.stem = folder_.entry(planned.key).stem;
    if (planned.stem.empty()) planned.stem = folder_.entry(partial_key(planned.key)).stem;
    if (planned.task == PlannedInput::Task::skip) continue;
    const std::vector<std::string> endings = endings_of(planned);
    const auto can_keep = [&](const std::string& ending) { return is_free(planned.key, planned.stem + ending); };
    if (!planned.stem.empty() && std::ranges::all_of(endings, can_keep)) continue;
    fs::path name = inputs_[index].name;
    if (inputs_[index].is_live()) {
      name = concat(name.stem().string().substr(0, kLongestStem / 2), '-', time_for_names(), ".mp4");
    }
    requests.push_back({name, endings});
    unnamed.push_back(&planned);
  }
  const auto stems = names.choose(requests, [&](const std::string& name) { return !folder_.is_free("", name); });
  for (std::size_t i = 0; i < stems.size(); ++i) unnamed[i]->stem = stems[i];
}

fs::path OutputPlan::lines_of(std::size_t index) const {
  return folder_.path() / (planned_[index].stem + kLinesEnding);
}

fs::path OutputPlan::open(std::size_t index) {
  return inputs_[index].is_live() ? folder_.path() : folder_.make_work_folder();
}

void OutputPlan::publish(std::size_t index, const fs::path& work, Outcome::State state) {
  if (inputs_[index].is_live()) return;
  const PlannedInput& planned = planned_[index];
  if (state == Outcome::State::cut_short) {
    std::vector<std::string> names;
    for (const std::string& ending : {std::string(kLinesEnding), planned.media_ending}) {
      std::error_code missing;
      const std::string name = concat(planned.stem, kPartial, ending);
      fs::rename(work / (planned.stem + ending), work / name, missing);
      if (!missing) names.push_back(name);
    }
    folder_.publish(partial_key(planned.key), {.stem = planned.stem}, work, names);
  } else if (state != Outcome::State::failed) {
    const std::string made_from = state == Outcome::State::done ? planned.made_from : "";
    folder_.publish(planned.key, {.stem = planned.stem, .made_from = made_from}, work, files_in(work));
    folder_.publish(partial_key(planned.key), {.stem = planned.stem}, work, {});
  }
  std::error_code ignored;
  fs::remove_all(work, ignored);
}

void OutputPlan::conclude(const std::vector<Outcome>& outcomes,
                          const std::vector<std::shared_ptr<Extension>>& extensions) {
  std::vector<InputResults> results;
  bool covers_camera = false;
  bool has_left_work = false;
  for (std::size_t index = 0; index < inputs_.size(); ++index) {
    const Outcome::State state = outcomes[index].state;
    has_left_work = has_left_work || state == Outcome::State::cut_short || state == Outcome::State::not_started;
    if (planned_[index].task == PlannedInput::Task::ignore) continue;
    if (state != Outcome::State::done && state != Outcome::State::damaged) {
      for (const std::shared_ptr<Extension>& extension : extensions) extension->note_missing(inputs_[index]);
      continue;
    }
    results.push_back({inputs_[index], planned_[index].stem, lines_of(index), state == Outcome::State::done});
    covers_camera = covers_camera || inputs_[index].is_live();
  }
  // A summary of some of the files would pass for one of all. But a camera cannot be run again.
  if (results.empty() || extensions.empty() || (has_left_work && !covers_camera)) return;
  const fs::path work = folder_.make_work_folder();
  const std::vector<EarlierResults> others = earlier_results(results);
  for (const std::shared_ptr<Extension>& extension : extensions) {
    extension->note_earlier(others);
    extension->conclude(results, work);
  }
  publish_summaries(work, covers_camera);
}

std::vector<EarlierResults> OutputPlan::earlier_results(const std::vector<InputResults>& of_this_run) const {
  std::set<std::string> stems;
  for (const InputResults& result : of_this_run) stems.insert(result.stem);
  std::vector<EarlierResults> others;
  for (const auto& [key, entry] : folder_.record().entries()) {
    const auto lines = std::ranges::find(entry.files, entry.stem + kLinesEnding, &WrittenFile::name);
    if (lines != entry.files.end() && stems.insert(entry.stem).second && lines->is_in(folder_.path())) {
      others.push_back({entry.stem, folder_.path() / lines->name});
    }
  }
  return others;
}

// Each file or folder at the top has an entry of its own, so a run that does not name it leaves it alone.
void OutputPlan::publish_summaries(const fs::path& work, bool covers_camera) {
  std::map<std::string, std::vector<std::string>> summaries;
  for (const std::string& top : wishes_.concluding_names) summaries.try_emplace(top);
  for (const std::string& top : wishes_.outdated_names) summaries.try_emplace(top);
  for (const std::string& name : files_in(work)) summaries[name.substr(0, name.find('/'))].push_back(name);

  OutputNames names;
  const auto is_taken = [&](const std::string& name) { return !folder_.is_free("", name); };
  const std::string earlier = names.choose({{"earlier-" + time_for_names(), {""}}}, is_taken).front();
  for (const auto& [top, files] : summaries) {
    if (folder_.entry(summary_key(top)).covers_camera) folder_.set_aside(summary_key(top), earlier);
    folder_.publish(summary_key(top), {.covers_camera = covers_camera}, work, files);
  }
  if (is_taken(earlier)) {
    say(concat("What an earlier run made of its cameras is now in ", (folder_.path() / earlier).string(), '.'));
  }
}

}  // namespace gsttorch::app
