#include "apps/redact/redact.hpp"

#include <algorithm>
#include <cstddef>
#include <memory>
#include <optional>
#include <vector>

#include "apps/common/console.hpp"
#include "apps/common/interrupt.hpp"
#include "apps/common/runner.hpp"
#include "apps/common/wording.hpp"
#include "apps/media/media_writer.hpp"
#include "apps/redact/destinations.hpp"
#include "apps/redact/detector_choice.hpp"
#include "apps/redact/job.hpp"
#include "apps/redact/summary.hpp"
#include "engine/core/text.hpp"

namespace gsttorch::app {
namespace {

// All that decides an output, besides its input.
std::string settings_of(const RedactJob::Shared& shared) {
  const MaskRules& rules = shared.options.rules;
  std::string settings = concat(GSTTORCH_VERSION, '\n', shared.models.identity(), '\n', shared.options.mode, ' ',
                                rules.padding, ' ', rules.look_ahead, ' ', rules.max_gap);
  if (rules.outlines) settings += concat(" outline ", rules.margin);
  return settings;
}

bool is_playable_video(const Input& input) {
  return input.kind == Input::Kind::video && input.problem.empty();
}

}  // namespace

int run_redact(const RedactOptions& options) {
  Destinations found = find_destinations(options);
  const std::vector<Input>& inputs = found.list.inputs;
  const bool has_video = std::ranges::any_of(inputs, is_playable_video);
  if (has_video) require_video_encoder();
  Runner runner(inputs);
  const ModelChain models = load_detectors(options.models);
  if (options.rules.outlines) require_outlines(models);
  const RedactJob::Shared shared{options, models, HiddenClasses(models, options.rules.outlines)};
  const std::string settings = settings_of(shared);

  std::vector<std::optional<Redacted>> results(inputs.size());
  const auto note_result = [&](std::size_t index, const Tally& tally, bool is_from_earlier_run) {
    results[index] = {inputs[index].shown, (found.folder / found.entries[index].output).string(), tally,
                      is_from_earlier_run};
  };
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    LedgerEntry& entry = found.entries[i];
    entry.stamp = short_hash(concat(settings, '\n', entry.content, version_of(inputs[i].location)));
    const auto earlier = found.ledger->entries().find(entry.output);
    if (!options.overwrite && earlier != found.ledger->entries().end() && earlier->second.stamp == entry.stamp) {
      note_result(i, earlier->second.tally, true);
      runner.skip(i);
    }
  }

  const auto make_job = [&](std::size_t index) {
    const auto on_written = [&, index](const Tally& tally, const Outcome& outcome) {
      LedgerEntry entry = found.entries[index];
      entry.tally = tally;
      if (outcome.is_failure()) entry.stamp.clear();
      found.ledger->record(entry);
      note_result(index, tally, false);
    };
    return std::make_unique<RedactJob>(shared, inputs[index], found.folder / found.entries[index].output, on_written);
  };
  std::vector<Outcome> outcomes;
  try {
    outcomes = runner.run(default_run_options(models.first().info().batch_size, has_video), make_job);
  } catch (const Error& error) {
    throw Error(error.kind(), in_command_words(error.what()), error.detail());
  }

  report_ignored(found.list);
  std::vector<Redacted> written;
  for (const std::optional<Redacted>& result : results) {
    if (result) written.push_back(*result);
  }
  print_summary(written);
  if (is_interrupted()) {
    say(concat("Interrupted, with ", counted(inputs.size() - written.size(), "input"),
               " not redacted. Run the command again to go on."));
  }
  return report_failures(inputs, outcomes);
}

}  // namespace gsttorch::app
