// Redacts one input. The runner's pipeline is the first pass, in which the model finds the objects.
#pragma once

#include <deque>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>

#include "apps/common/runner.hpp"
#include "apps/redact/detector_choice.hpp"
#include "apps/redact/hiding_pass.hpp"
#include "apps/redact/options.hpp"

namespace gsttorch::app {

class RedactJob final : public InputJob {
 public:
  // What all jobs of a run share.
  struct Shared {
    const RedactOptions& options;
    const ModelChain& models;
    HiddenClasses hidden;
  };

  // `on_written` is called once the output has its name.
  RedactJob(const Shared& shared, Input input, const std::filesystem::path& output,
            std::function<void(const Tally&, const Outcome&)> on_written);

  void build(Pipeline& pipeline, GstElement* source) override;
  void handle_message(GstMessage* message) override;
  void finish(const Outcome& outcome) override;

 private:
  void examine(const VideoFrame& frame);
  void pass_on_masks();

  const Shared& shared_;
  Input input_;
  std::string version_;  // Of the input, when the job began.
  std::function<void(const Tally&, const Outcome&)> on_written_;
  MaskPlanner planner_;
  std::deque<PlannedFrame> waiting_;  // The frames that the planner holds. They have no masks yet.
  std::optional<Thumbnail> last_thumbnail_;
  std::unique_ptr<MediaWriter> writer_;
  HidingPass hiding_;
};

}  // namespace gsttorch::app
