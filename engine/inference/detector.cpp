#include "engine/inference/detector.hpp"

#include "engine/core/text.hpp"
#include "engine/model/batching.hpp"

namespace gsttorch {
namespace {

std::unique_ptr<Placement> place(const Model& model, [[maybe_unused]] const Device& device,
                                 [[maybe_unused]] bool graphs) {
#if GSTTORCH_CUDA
  if (device.gpu) return place_on_gpu(model, *device.gpu, graphs);
#endif
  return place_on_cpu(model);
}

}  // namespace

Detector::Detector(Model model, const Device& device, bool graphs)
    : model_(std::move(model)), device_(device), placement_(place(model_, device, graphs)) {}

void Detector::start_workers_unlocked(int batch) {
  const std::vector<int> sizes = placement_->run_sizes(batch);
  std::vector<std::unique_ptr<Worker>> fresh;
  fresh.reserve(placement_->lanes());
  for (int i = 0; i < placement_->lanes(); ++i) {
    fresh.push_back(
        std::make_unique<Worker>(scheduler_, running_, sizes, [&] { return placement_->make_lane(sizes); }));
  }
  workers_ = std::move(fresh);
  batch_ = batch;
}

void Detector::grow_unlocked(int wanted) {
  for (int batch = wanted; batch > batch_;
       batch = batch > model_.trusted_batch ? std::max(batch / 2, model_.trusted_batch) : batch / 2) {
    try {
      if (is_right_in_batches_of(model_, batch)) {
        start_workers_unlocked(batch);
      } else {
        batch_obstacle_ =
            concat("The model is right only on ", batch < 4 ? "one picture at a time" : "smaller ones",
                   ". Export it with a dynamic batch size", model_.planned ? ", or try optimize=false." : ".");
      }
    } catch (const std::exception& problem) {
      if (batch == 1) throw;
      batch_obstacle_ = problem.what();
    }
  }
}

Detector::Readiness Detector::prepare(int wanted) {
  const std::scoped_lock lock(mutex_);
  if (wanted == 0) wanted = std::clamp(placement_->automatic_batch(), model_.least_batch, model_.most_batch);
  if (wanted > tried_batch_) {
    if (wanted > model_.most_batch) batch_obstacle_ = "The model was exported for no more.";
    grow_unlocked(std::min(wanted, model_.most_batch));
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
