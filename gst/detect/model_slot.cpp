#include "gst/detect/model_slot.hpp"

#include <utility>

#include "engine/core/text.hpp"
#include "gst/base/messages.hpp"

namespace gsttorch {
namespace {

bool chose_fp16(const ModelRequest& request, const Model& model) {
  return !request.model.precision && model.network->precision() == Precision::fp16 && !model.network->is_compiled();
}

std::shared_ptr<LoadedModel> load(const DetectSettings& settings) {
  const ModelRequest request = settings.request();
  std::optional<LabelsFile> labels;  // First, so that a mistake in it is told without the wait for the model.
  if (!settings.labels.empty()) labels.emplace(settings.labels);
  return std::make_shared<LoadedModel>(settings, std::move(labels), request);
}

}  // namespace

LoadedModel::LoadedModel(DetectSettings loaded_with, std::optional<LabelsFile> labels, const ModelRequest& request)
    : settings(std::move(loaded_with)),
      labels_file(std::move(labels)),
      stream(acquire_model(request), labels_file, settings.timeout()),
      may_widen(chose_fp16(request, stream.model())),
      may_retreat(!parse_device(settings.device) && stream.lease().shared->device().gpu &&
                  !stream.model().network->is_compiled()) {
  stream.configure(DetectOptions{settings.limits(), ClassChoice(settings.classes)});
  stream.queue().mark_idle();  // Nobody should wait for a stream that has not begun.
}

ModelSlot::ModelSlot(GstElement* element, const Settings<DetectSettings>& settings, std::shared_ptr<Report> report)
    : element_(element), report_(std::move(report)), settings_(settings), newest_(load(settings.snapshot())) {
  announce(*newest_);
}

void ModelSlot::announce(const LoadedModel& model) const {
  report_->describe(model.settings.model, model.stream.lease());
  post_info(element_, report_->summary());
  for (const std::string& warning : model.stream.lease().readiness.warnings) post_warning(element_, warning);
}

std::shared_ptr<LoadedModel> ModelSlot::newest() const {
  const std::scoped_lock lock(mutex_);
  return newest_;
}

void ModelSlot::replace() {
  const std::scoped_lock lock(mutex_);
  if (closed_) return;
  wanted_ = true;
  if (!loader_.joinable()) loader_ = std::jthread([this](const std::stop_token& stop) { load_replacements(stop); });
  asked_.notify_one();
}

void ModelSlot::close() {
  std::jthread ending;  // Joined after the lock is released.
  const std::scoped_lock lock(mutex_);
  closed_ = true;
  ending.swap(loader_);
}

void ModelSlot::load_replacements(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (asked_.wait(lock, stop, [&] { return wanted_; }) && !closed_) {
    lock.unlock();
    const bool settled = guarded(element_, true, [&] { return try_replacing(stop); });
    lock.lock();
    wanted_ = wanted_ || !settled;
  }
}

bool ModelSlot::try_replacing(const std::stop_token& stop) {
  // An application sets the labels and the like with calls of their own, before the model or just after it.
  constexpr std::chrono::milliseconds kPause(100);
  std::unique_lock lock(mutex_);
  asked_.wait_for(lock, stop, kPause, [] { return false; });
  wanted_ = false;
  if (closed_) return true;
  lock.unlock();

  DetectSettings settings = settings_.snapshot();
  settings.device = newest()->settings.device;
  std::shared_ptr<LoadedModel> loaded;
  std::string failure;
  try {
    loaded = load(settings);
  } catch (const std::exception& problem) {
    failure = problem.what();
  }
  if (!settings.loads_like(settings_.snapshot())) return false;
  if (!loaded) {
    post_warning(element_, "The old model keeps running. " + failure);
    return true;
  }
  lock.lock();
  const std::shared_ptr<LoadedModel> replaced = std::exchange(newest_, loaded);
  lock.unlock();
  announce(*loaded);
  return true;
}

std::shared_ptr<LoadedModel> ModelSlot::widen(const std::shared_ptr<LoadedModel>& overflowed) {
  if (overflowed->wider) return overflowed->wider;
  post_warning(element_, "The model overflowed fp16 on a frame, so it goes on at fp32, which is slower.");
  ModelRequest request = overflowed->settings.request();
  request.device = overflowed->stream.lease().shared->device();
  request.model.precision = Precision::fp32;
  overflowed->wider = std::make_shared<LoadedModel>(overflowed->settings, overflowed->labels_file, request);
  succeed(overflowed, overflowed->wider);
  return overflowed->wider;
}

std::shared_ptr<LoadedModel> ModelSlot::retreat(const std::shared_ptr<LoadedModel>& starved,
                                                const OutOfGpuMemory& cause) {
  std::unique_lock lock(retreat_mutex_);
  if (starved->on_cpu) return starved->on_cpu;
  ModelRequest request = starved->settings.request();
  request.device = Device{};
  const auto on_cpu = starved->on_cpu = std::make_shared<LoadedModel>(starved->settings, starved->labels_file, request);
  lock.unlock();
  post_warning(element_,
               concat("Moving to the CPU, since ", cause.shortage(), ". Free some, then set model again or restart."));
  succeed(starved, on_cpu);
  return on_cpu;
}

void ModelSlot::succeed(const std::shared_ptr<LoadedModel>& old, const std::shared_ptr<LoadedModel>& successor) {
  std::unique_lock lock(mutex_);
  if (newest_ != old) return;
  newest_ = successor;
  lock.unlock();
  announce(*successor);
}

}  // namespace gsttorch
