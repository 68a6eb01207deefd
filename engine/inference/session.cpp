#include "engine/inference/session.hpp"

#include <utility>

namespace gsttorch {

Session::Session(ModelSpec spec, Hooks hooks)
    : hooks_(std::move(hooks)), slot_(std::move(spec), hooks_.on_notice, hooks_.load), active_(slot_.newest()) {}

Stream& Session::update() {
  std::shared_ptr<LoadedModel> other = slot_.newest();
  if (other == active_) return stream();
  {
    const std::scoped_lock lock(active_mutex_);
    active_.swap(other);
  }
  other->stream.queue().mark_idle();
  stream().set_live(live_, bound_);
  if (hooks_.on_new_model) hooks_.on_new_model(*active_);
  return stream();
}

void Session::set_live(bool live, std::optional<Clock::duration> bound) {
  if (live == live_ && bound == bound_) return;
  live_ = live;
  bound_ = bound;
  stream().set_live(live, bound);
}

void Session::cancel() {
  std::unique_lock lock(active_mutex_);
  const std::shared_ptr<LoadedModel> active = active_;
  lock.unlock();
  active->stream.queue().cancel();
}

Inference Session::submit(FrameMapper& frame, std::span<const View> regions) {
  update();
  try {
    return submit_to_active(frame, regions);
  } catch (const OutOfGpuMemory& error) {
    if (!active_->allows_cpu_fallback) throw;
    slot_.fall_back_to_cpu(active_, error.shortage());
    update();
    return submit_to_active(frame, regions);
  }
}

Inference Session::submit_to_active(FrameMapper& frame, std::span<const View> regions) {
  if (regions.empty()) return {active_, frame, stream().submit(HostFrame{}, regions)};
  const std::optional<int> gpu = stream().lease().shared->device().gpu;
  if (const std::optional<FrameMapper::OnGpu> mapped = gpu ? frame.map_on_gpu(*gpu) : std::nullopt) {
    return {active_, frame, stream().submit(mapped->frame, regions, mapped->producer)};
  }
  return {active_, frame, stream().submit(frame.map_on_host(), regions)};
}

std::optional<JobResult> Session::collect(const Inference& inference) {
  std::optional<JobResult> result = collect_or_fall_back(inference);
  if (result && result->shortage && !std::exchange(reported_smaller_batches_, true)) {
    hooks_.on_notice(notice::SmallerBatches{*result->shortage});
  }
  return result;
}

// A frame that its model could not finish is run again on that model's fallback, which may have one of its own.
std::optional<JobResult> Session::collect_or_fall_back(const Inference& inference) {
  const Job* job = inference.ticket_->wait();
  if (job == nullptr) return std::nullopt;
  const std::shared_ptr<LoadedModel>& model = inference.model_;
  FrameMapper& frame = *inference.frame_;
  try {
    if (!job->not_a_number() || !model->allows_fp32_fallback) return model->stream.collect(inference.ticket_);
    const std::shared_ptr<LoadedModel> at_fp32 = slot_.fall_back_to_fp32(model);
    return collect_or_fall_back({at_fp32, frame, at_fp32->stream.repeat(*job)});
  } catch (const OutOfGpuMemory& error) {
    if (!model->allows_cpu_fallback) throw;
    const std::shared_ptr<LoadedModel> on_cpu = slot_.fall_back_to_cpu(model, error.shortage());
    return collect_or_fall_back({on_cpu, frame, on_cpu->stream.repeat(*job, frame.map_on_host())});
  }
}

}  // namespace gsttorch
