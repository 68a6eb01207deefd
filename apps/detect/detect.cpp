#include "apps/detect/detect.hpp"

#include <glib.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <fstream>
#include <iomanip>
#include <optional>
#include <system_error>

#include "apps/common/console.hpp"
#include "apps/common/exit_status.hpp"
#include "apps/common/hash.hpp"
#include "apps/common/interrupt.hpp"
#include "apps/common/progress.hpp"
#include "apps/detect/job.hpp"
#include "apps/media/media_writer.hpp"
#include "engine/core/file_start.hpp"
#include "engine/core/text.hpp"

namespace gsttorch::app {
namespace {

// It finds a mistake in the zones before the model loads. Each input reads the file again, so a pipe will not do.
void check_zones(const std::string& zones) {
  if (std::error_code ignored; !std::filesystem::is_regular_file(zones, ignored)) {
    throw Error(
        Error::Kind::missing_file,
        concat(
            "There is no file \"", zones,
            "\". Give --zones a JSON file of lines and polygons. "
            R"(To start, save this in it: {"version": 1, "zones": [{"name": "road", "line": [[0.5, 1], [0.5, 0]]}]} )"
            "With --out, the report then shows the picture with a grid for placing the zones."));
  }
  Pipeline pipeline;
  pipeline.add("torchzones", {{"config", zones}});
  pipeline.set_state(GST_STATE_PAUSED);
}

void check_drawing(const Properties& drawing) try {
  Pipeline pipeline;
  pipeline.add("torchoverlay", drawing);
  pipeline.set_state(GST_STATE_PAUSED);
} catch (const Error& error) {
  throw Error(error.kind(), in_command_words(error.what()), error.detail());
}

class DetectCommand {
 public:
  explicit DetectCommand(const DetectOptions& options)
      : options_(options), run_{.out = options.out, .zones = options.zones, .tracks = options.tracks()} {
    for (const std::shared_ptr<Extension>& extension : options.extensions) {
      if (extension->is_wanted(run_)) extensions_.push_back(extension);
    }
    if (!options.zones.empty()) check_zones(options.zones);
    if (!options.drawing.empty()) check_drawing(options.drawing);
    list_ = find_inputs(options.inputs, options.out);
  }

  int run() {
    report_ignored(list_);
    const std::vector<Input>& inputs = list_.inputs;
    const auto can_run = [](const Input& input) { return input.problem.empty(); };
    Runner runner(inputs);
    if (std::ranges::none_of(inputs, can_run)) return report_failures(inputs, runner.run({}, {}));
    const bool encodes_video = options_.annotates() && std::ranges::any_of(inputs, [&](const Input& input) {
                                 return can_run(input) && input.kind != Input::Kind::picture;
                               });
    if (encodes_video) require_video_encoder("Or pass --no-video.");

    const ModelChain models(options_.models.all());
    describe_models(models);
    for (const std::shared_ptr<Extension>& extension : extensions_) extension->start(run_);
    if (!options_.out.empty()) {
      outputs_.emplace(options_.out, inputs, wishes(models));
      skip_finished(runner);
    }

    RunOptions run_options = options_.jobs > 0 ? RunOptions{.lanes = options_.jobs}
                                               : default_run_options(models.first().info().batch_size, encodes_video);
    run_options.camera = options_.camera;
    const std::vector<Outcome> outcomes = play(runner, run_options, models);
    const int status = report(outcomes);
    if (outputs_) outputs_->conclude(outcomes, extensions_);
    return status;
  }

 private:
  void describe_models(const ModelChain& chain) {
    for (const Model& model : chain.models()) {
      const char* separator = &model == &chain.first() ? "" : &model == &chain.models().back() ? " and " : ", ";
      run_.model_name += separator + model.name();
      if (model.has_family_threshold()) {
        say(concat("Using --threshold ", model.threshold(), " for ",
                   chain.models().size() == 1 ? "this kind of model" : model.name(), '.'));
      }
      if (!model.is_classifier()) {
        run_.detectors.push_back({model.name(), model.info(), !model.within().empty(),
                                  !trim(model.setting("region")).empty(), model.setting("inference-interval")});
        run_.classes.insert(run_.classes.end(), model.info().labels.begin(), model.info().labels.end());
      }
      for (const std::string& name : model.info().attributes) {
        if (!model.gives_embeddings() && std::ranges::count(run_.attributes, name) == 0)
          run_.attributes.push_back(name);
      }
    }
    if (run_.tracks && run_.detectors.empty()) {
      throw Error(
          Error::Kind::bad_setting,
          concat(options_.zones.empty() ? "--track" : "--zones", " needs objects, and ", chain.first().name(),
                 " is a classifier, which finds none. Give a detector as MODEL, and the classifier after --then."));
    }
  }

  std::vector<Outcome> play(Runner& runner, const RunOptions& run_options, const ModelChain& models) try {
    const DetectContext context{options_, list_.inputs, models, extensions_, outputs_ ? &*outputs_ : nullptr, tally_};
    return runner.run(run_options, [&](std::size_t index) { return make_detect_job(context, index); });
  } catch (const Error& error) {
    throw Error(error.kind(), in_command_words(error.what()), error.detail());
  }

  OutputPlan::Wishes wishes(const ModelChain& models) const {
    constexpr std::size_t kMostZonesBytes = std::size_t{16} << 20;
    OutputPlan::Wishes wishes{.annotates = options_.annotates()};
    std::error_code error;
    std::string settings = concat(models.identity(), '\n', options_.tracks(), '\n',
                                  options_.zones.empty() ? "" : read_start(options_.zones, kMostZonesBytes, error));
    for (const auto& [name, value] : options_.drawing) settings += concat('\n', name, '=', value);
    for (const std::shared_ptr<Extension>& extension : extensions_) {
      if (const std::string own = extension->settings(); !own.empty()) settings += '\n' + own;
      for (const std::string& name : extension->concluding_names()) wishes.concluding_names.push_back(name);
      for (const std::string& name : extension->outdated_names()) wishes.outdated_names.push_back(name);
    }
    for (const std::shared_ptr<Extension>& extension : options_.extensions) {
      for (const std::string& name : extension->reserved_names()) wishes.reserved_names.push_back(name);
    }
    wishes.settings = sha256_of(settings);
    return wishes;
  }

  // A finished input's stored lines are printed and counted, so that a second run gives what the first one gave.
  void skip_finished(Runner& runner) {
    std::vector<std::size_t> finished;
    for (std::size_t index = 0; outputs_ && index < list_.inputs.size(); ++index) {
      const PlannedInput::Task task = (*outputs_)[index].task;
      if (task == PlannedInput::Task::run) continue;
      runner.skip(index);
      if (task == PlannedInput::Task::skip) {
        finished.push_back(index);
      } else {
        say(concat("Ignored ", list_.inputs[index].shown, ": it is an output of an earlier run."));
        ++ignored_;
      }
    }
    for (const std::size_t index : finished) {
      if (outputs_) replay(outputs_->lines_of(index), list_.inputs[index]);
    }
    skipped_ = finished.size();
    skipped_frames_ = tally_.frames();
  }

  void replay(const std::filesystem::path& lines, const Input& input) {
    std::ifstream file(lines);
    InputTally tally{.is_tracked = options_.tracks() && input.kind != Input::Kind::picture};
    for (std::string line; !is_interrupted() && std::getline(file, line);) {
      print_results(line += '\n');
      tally.add(line);
    }
    if (!file.eof() && !is_interrupted()) {
      throw Error(Error::Kind::output, concat('"', lines.string(), "\" cannot be read. Remove it, and run again."));
    }
    tally_.add(tally);
  }

  int report(const std::vector<Outcome>& outcomes) const {
    if (interrupting_signal() == SIGPIPE) return kSignalBase + SIGPIPE;
    tally_.print(!run_.detectors.empty(), options_.tracks());
    if (!options_.zones.empty() && !outputs_ && tally_.frames() > 0) {
      say("Add --out FOLDER to get these counts as spreadsheets and a report.");
    }
    const auto count = [&](Outcome::State state) {
      return static_cast<std::size_t>(std::ranges::count(outcomes, state, &Outcome::state));
    };
    const std::size_t done = count(Outcome::State::done) - skipped_ - ignored_;
    const std::uint64_t frames = tally_.frames() - skipped_frames_;
    if (frames > 0) {
      const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
      const std::string time =
          seconds < 60 ? concat(std::fixed, std::setprecision(1), seconds, " s") : clock_time(seconds);
      say(concat(done > 0 ? concat("Finished ", counted(done, "input"), ". ") : "", counted(frames, "frame"), " took ",
                 time, ", which is ", std::fixed, std::setprecision(1), static_cast<double>(frames) / seconds,
                 " a second."));
    }
    if (skipped_ > 0) say(concat("Skipped ", counted(skipped_, "input"), " that an earlier run had finished."));
    if (outputs_ && tally_.frames() > 0) say(concat("The results are in ", options_.out, '.'));
    if (const std::size_t left = count(Outcome::State::cut_short) + count(Outcome::State::not_started); left > 0) {
      say(concat("Interrupted, with ", counted(left, "input"), " unfinished.",
                 outputs_ ? " The same command does the rest." : ""));
    }
    return report_failures(list_.inputs, outcomes);
  }

  const DetectOptions& options_;
  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  DetectRun run_;
  std::vector<std::shared_ptr<Extension>> extensions_;
  InputList list_;
  std::optional<OutputPlan> outputs_;
  RunTally tally_;
  std::size_t skipped_ = 0;
  std::size_t ignored_ = 0;
  std::uint64_t skipped_frames_ = 0;
};

}  // namespace

int run_detect(const DetectOptions& options) try { return DetectCommand(options).run(); } catch (const Error& error) {
  if (!is_interrupted()) throw;
  report_error(error.what());
  return kSignalBase + interrupting_signal();
}

}  // namespace gsttorch::app
