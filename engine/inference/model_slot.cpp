#include "engine/inference/model_slot.hpp"

#include <utility>

#include "engine/core/log.hpp"

namespace gsttorch {
namespace {

bool has_automatic_fp16(const ModelSpec& spec, const SharedModel& loaded) {
  return !spec.request.model.precision && loaded.model().network->precision() == Precision::fp16 &&
         !loaded.model().network->is_compiled();
}

bool has_automatic_gpu(const ModelSpec& spec, const SharedModel& loaded) {
  return !spec.request.device && loaded.device().gpu && !loaded.model().network->is_compiled();
}

}  // namespace

LoadedModel::LoadedModel(ModelSpec asked, std::optional<LabelsFile> labels, ModelLease lease)
    : spec(std::move(asked)),
      labels_file(std::move(labels)),
      stream(std::move(lease), labels_file, spec.batch_timeout),
      allows_fp32_fallback(has_automatic_fp16(spec, *stream.lease().shared)),
      allows_cpu_fallback(has_automatic_gpu(spec, *stream.lease().shared)) {
  stream.configure(spec.options);
  stream.queue().mark_idle();  // Other streams' batches should not wait for a stream that has not begun.
}

ModelSlot::ModelSlot(ModelSpec spec, NoticeHandler notify, ModelLoader loader)
    : notify_(std::move(notify)), loader_(std::move(loader)), newest_(load(std::move(spec))) {
  announce(*newest_);
}

std::shared_ptr<LoadedModel> ModelSlot::load(ModelSpec spec) const {
  // The labels are read first, so that a mistake in them is reported without the wait for the model.
  std::optional<LabelsFile> labels;
  if (!spec.labels.empty()) labels.emplace(spec.labels);
  ModelLease lease = loader_(spec.request);
  return std::make_shared<LoadedModel>(std::move(spec), std::move(labels), std::move(lease));
}

void ModelSlot::announce(const LoadedModel& model) const {
  notify_(notice::ModelLoaded{model.spec.request.file, model.stream.lease()});
}

std::shared_ptr<LoadedModel> ModelSlot::newest() const {
  const std::scoped_lock lock(mutex_);
  return newest_;
}

void ModelSlot::replace(std::shared_ptr<ModelSource> source) {
  const std::scoped_lock lock(mutex_);
  if (closed_) return;
  pending_.swap(source);
  if (!thread_.joinable()) thread_ = std::jthread([this](const std::stop_token& stop) { load_replacements(stop); });
  requested_.notify_one();
}

void ModelSlot::close() {
  std::jthread ending;  // Joined after the lock is released.
  const std::scoped_lock lock(mutex_);
  closed_ = true;
  ending.swap(thread_);
}

void ModelSlot::load_replacements(const std::stop_token& stop) {
  // An application sets the labels and the like in separate calls, just before or after the model.
  constexpr std::chrono::milliseconds kDebounce(100);
  std::unique_lock lock(mutex_);
  while (requested_.wait(lock, stop, [&] { return pending_ != nullptr; })) {
    requested_.wait_for(lock, stop, kDebounce, [] { return false; });
    if (closed_ || stop.stop_requested()) return;
    const std::shared_ptr<ModelSource> source = std::exchange(pending_, nullptr);
    lock.unlock();
    bool settled = true;
    try {
      settled = try_replacing(*source);
    } catch (...) {
      notify_(notice::ReplacementFailed{"An unknown exception was thrown."});
    }
    lock.lock();
    if (!settled && !pending_) pending_ = source;
  }
}

bool ModelSlot::try_replacing(ModelSource& source) {
  std::shared_ptr<LoadedModel> loaded;
  std::string failure;
  try {
    ModelSpec spec = source.read();
    Log(LogTopic::model).info("Loading ", spec.request.file, " as a replacement");
    loaded = load(std::move(spec));
  } catch (const std::exception& problem) {
    failure = problem.what();
  }
  if (source.has_changed()) {
    Log(LogTopic::model).info("The settings changed while the replacement loaded, so it is loaded again");
    return false;
  }
  if (!loaded) {
    notify_(notice::ReplacementFailed{failure});
    return true;
  }
  std::unique_lock lock(mutex_);
  const std::shared_ptr<LoadedModel> replaced = std::exchange(newest_, loaded);
  lock.unlock();
  announce(*loaded);
  return true;
}

std::shared_ptr<LoadedModel> ModelSlot::fall_back_to_fp32(const std::shared_ptr<LoadedModel>& failed) {
  if (failed->fp32_fallback) return failed->fp32_fallback;
  // An earlier frame found no memory for fp32. The other frames in flight should not each wait for the same failure.
  if (failed->fp32_shortage) throw OutOfGpuMemory(*failed->fp32_shortage);
  ModelRequest request = failed->spec.request;
  request.device = failed->stream.lease().shared->device();
  request.model.precision = Precision::fp32;
  Log(LogTopic::model).info("fp32 fallback: ", request.file, " overflowed fp16");
  notify_(notice::Fp32Fallback{});
  try {
    failed->fp32_fallback = std::make_shared<LoadedModel>(failed->spec, failed->labels_file, loader_(request));
  } catch (const OutOfGpuMemory& error) {
    if (failed->allows_cpu_fallback) failed->fp32_shortage = error.shortage();
    throw;
  }
  promote(failed, failed->fp32_fallback);
  return failed->fp32_fallback;
}

std::shared_ptr<LoadedModel> ModelSlot::fall_back_to_cpu(const std::shared_ptr<LoadedModel>& failed,
                                                         const GpuMemoryShortage& shortage) {
  std::unique_lock lock(cpu_fallback_mutex_);
  if (failed->cpu_fallback) return failed->cpu_fallback;
  ModelRequest request = failed->spec.request;
  request.device = Device{};
  Log(LogTopic::model).info("CPU fallback for ", request.file, ": ", shortage.describe());
  auto fallback = std::make_shared<LoadedModel>(failed->spec, failed->labels_file, loader_(request));
  failed->cpu_fallback = fallback;
  lock.unlock();
  notify_(notice::CpuFallback{shortage});
  promote(failed, fallback);
  return fallback;
}

void ModelSlot::promote(const std::shared_ptr<LoadedModel>& failed, const std::shared_ptr<LoadedModel>& fallback) {
  std::unique_lock lock(mutex_);
  if (newest_ != failed) return;
  newest_ = fallback;
  lock.unlock();
  announce(*fallback);
}

}  // namespace gsttorch
