// The model that a running torchdetect uses, and the loading of the next one.
#pragma once

#include <condition_variable>
#include <thread>

#include "engine/device/gpu_fault.hpp"
#include "engine/inference/stream.hpp"
#include "gst/detect/report.hpp"
#include "gst/detect/settings.hpp"

namespace gsttorch {

// Frames hold the one that they were submitted to, so it lasts until they have left.
struct LoadedModel {
  // Throws.
  LoadedModel(DetectSettings loaded_with, std::optional<LabelsFile> labels, const ModelRequest& request);

  const DetectSettings settings;
  const std::optional<LabelsFile> labels_file;  // For what takes its place: by then the file may have changed or gone.
  Stream stream;
  const bool may_widen;    // It is at fp16 only because precision=auto chose that.
  const bool may_retreat;  // It is on a GPU only because device=auto chose that.
  // What has taken its place, once it has overflowed or run out of memory.
  std::shared_ptr<LoadedModel> wider;
  std::shared_ptr<LoadedModel> on_cpu;
};

// Thread-safe. It calls nothing while it holds its lock.
class ModelSlot {
 public:
  // Loads the model or joins it, and says so on the bus. Throws.
  ModelSlot(GstElement* element, const Settings<DetectSettings>& settings, std::shared_ptr<Report> report);

  // The latest that has loaded.
  std::shared_ptr<LoadedModel> newest() const;

  // Loads what the settings name, in the background and on the same device. If that fails a warning says why, and
  // the model stays.
  void replace();
  // Waits for a load that is under way. No other will start.
  void close();

  // These load the model at fp32, or on the CPU, to take its place, unless that has been done. The first is for the
  // source task alone. They throw.
  std::shared_ptr<LoadedModel> widen(const std::shared_ptr<LoadedModel>& overflowed);
  std::shared_ptr<LoadedModel> retreat(const std::shared_ptr<LoadedModel>& starved, const OutOfGpuMemory& cause);

 private:
  void load_replacements(const std::stop_token& stop);
  // False if the settings changed meanwhile, which makes its outcome void.
  bool try_replacing(const std::stop_token& stop);
  void announce(const LoadedModel& model) const;
  void succeed(const std::shared_ptr<LoadedModel>& old, const std::shared_ptr<LoadedModel>& successor);

  GstElement* const element_;
  const std::shared_ptr<Report> report_;
  const Settings<DetectSettings>& settings_;

  std::mutex retreat_mutex_;  // Held while loading, and so taken before any other.
  mutable std::mutex mutex_;
  std::condition_variable_any asked_;
  std::shared_ptr<LoadedModel> newest_;
  bool wanted_ = false;
  bool closed_ = false;
  std::jthread loader_;  // Last, so that it ends first.
};

}  // namespace gsttorch
