// detect's pipeline for one input, and where its lines and frames go.
#pragma once

#include <memory>

#include "apps/common/runner.hpp"
#include "apps/detect/options.hpp"
#include "apps/detect/output_plan.hpp"
#include "apps/detect/tally.hpp"
#include "apps/model/chain.hpp"

namespace gsttorch::app {

// What the jobs of a run share.
struct DetectContext {
  const DetectOptions& options;
  const std::vector<Input>& inputs;
  const ModelChain& models;
  const std::vector<std::shared_ptr<Extension>>& extensions;  // Those that are wanted.
  OutputPlan* outputs;                                        // Null without --out.
  RunTally& tally;
};

std::unique_ptr<InputJob> make_detect_job(const DetectContext& context, std::size_t index);

}  // namespace gsttorch::app
