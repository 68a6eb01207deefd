#include "engine/inference/shared_model.hpp"

#include <algorithm>
#include <utility>

#include "engine/core/log.hpp"
#include "engine/core/text.hpp"
#include "engine/model/batch_check.hpp"

namespace gsttorch {

SharedModel::SharedModel(Model model, const Device& device, bool graphs, const DeviceFactory& make_device)
    : model_(std::move(model)), device_(device), inference_device_(make_device(model_, device, graphs)) {}

void SharedModel::start_workers_unlocked(int batch) {
  const std::vector<int> sizes = inference_device_->run_sizes(batch);
  std::vector<std::unique_ptr<Worker>> fresh;
  fresh.reserve(inference_device_->worker_count());
  for (int i = 0; i < inference_device_->worker_count(); ++i) {
    fresh.push_back(
        std::make_unique<Worker>(scheduler_, running_, sizes, [&] { return inference_device_->make_executor(sizes); }));
  }
  workers_ = std::move(fresh);
  batch_ = batch;
  Log(LogTopic::model)
      .info("Ready for batches of up to ", batch, " on ", device_.name(), ", with ", workers_.size(),
            workers_.size() == 1 ? " worker" : " workers",
            workers_.front()->replays_graphs() ? " and CUDA graphs" : "");
}

void SharedModel::grow_unlocked(int wanted) {
  const int exported = model_.network->info().batch.exported;
  const bool is_gpu_plan = model_.network->device().gpu && model_.network->coverage().planned > 0;
  for (int batch = wanted; batch > batch_; batch = batch > exported ? std::max(batch / 2, exported) : batch / 2) {
    try {
      if (is_right_in_batches_of(model_, batch)) {
        start_workers_unlocked(batch);
      } else {
        batch_obstacle_ =
            concat("The model is right only on ", batch < 4 ? "one picture at a time" : "smaller ones",
                   ". Export it with a dynamic batch size", is_gpu_plan ? ", or try optimize=false." : ".");
      }
    } catch (const std::exception& problem) {
      if (batch == 1) throw;
      batch_obstacle_ = problem.what();
    }
    if (batch_ < batch) Log(LogTopic::model).info("Cannot run batches of ", batch, ". ", batch_obstacle_);
  }
}

SharedModel::Readiness SharedModel::prepare(int wanted) {
  const std::scoped_lock lock(mutex_);
  const BatchRange& range = model_.network->info().batch;
  if (wanted == 0) wanted = std::clamp(inference_device_->automatic_batch(), range.min, range.max);
  if (wanted > tried_batch_) {
    if (wanted > range.max) batch_obstacle_ = "The model was exported for no more.";
    grow_unlocked(std::min(wanted, range.max));
    tried_batch_ = wanted;
  }

  Readiness readiness{std::min(wanted, batch_), workers_.front()->replays_graphs(), model_.warnings};
  if (batch_ < wanted) {
    readiness.warnings.push_back(concat("Running batches of ", batch_, ", not ", wanted, ". ", batch_obstacle_));
  }
  for (const auto& worker : workers_) {
    if (worker->graph_obstacle().empty()) continue;
    readiness.graphs = false;
    readiness.warnings.push_back(concat(
        "Running without CUDA graphs, which is slower, since the model cannot be recorded: ", worker->graph_obstacle(),
        ". Set cuda-graph=false to silence this."));
    break;
  }
  return readiness;
}

}  // namespace gsttorch
