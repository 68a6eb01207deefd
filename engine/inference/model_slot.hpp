// Holds the model that a Session uses, and loads its fallbacks and its replacements.
#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>

#include "engine/inference/model_spec.hpp"
#include "engine/inference/notice.hpp"

namespace gsttorch {

using ModelLoader = std::function<ModelLease(const ModelRequest&)>;

// Each frame in flight shares the one that it was submitted to, so a replaced model lasts until its frames have left.
struct LoadedModel {
  // Throws.
  LoadedModel(ModelSpec asked, std::optional<LabelsFile> labels, ModelLease lease);

  const ModelSpec spec;                         // As it was asked for, even if this is a fallback.
  const std::optional<LabelsFile> labels_file;  // Kept for a fallback, since the file may have changed by then.
  Stream stream;
  const bool allows_fp32_fallback;  // It runs at fp16 only because precision=auto chose that.
  const bool allows_cpu_fallback;   // It runs on a GPU only because device=auto chose that.
  // ModelSlot loads each of these once, and all frames in flight then use it.
  std::shared_ptr<LoadedModel> fp32_fallback;
  std::shared_ptr<LoadedModel> cpu_fallback;
  std::optional<GpuMemoryShortage> fp32_shortage;  // Set if the fp32 fallback did not fit on the GPU.
};

// Thread-safe.
class ModelSlot {
 public:
  // Loads the model, or shares one that is already loaded. Throws.
  ModelSlot(ModelSpec spec, NoticeHandler notify, ModelLoader loader);

  // The model that new frames should go to.
  std::shared_ptr<LoadedModel> newest() const;

  // Loads what the source names on a background thread. If that fails, the model stays.
  void replace(std::shared_ptr<ModelSource> source);
  // Waits for a replacement that is loading. No other will start.
  void close();

  // These return the fallback of a model, and load it on the first call. It becomes the newest model unless a
  // replacement has come first. Only one thread may ask for fp32. They throw.
  std::shared_ptr<LoadedModel> fall_back_to_fp32(const std::shared_ptr<LoadedModel>& failed);
  std::shared_ptr<LoadedModel> fall_back_to_cpu(const std::shared_ptr<LoadedModel>& failed,
                                                const GpuMemoryShortage& shortage);

 private:
  std::shared_ptr<LoadedModel> load(ModelSpec spec) const;
  void load_replacements(const std::stop_token& stop);
  // Returns false, and changes nothing, if the source changed during the load.
  bool try_replacing(ModelSource& source);
  void promote(const std::shared_ptr<LoadedModel>& failed, const std::shared_ptr<LoadedModel>& fallback);
  void announce(const LoadedModel& model) const;

  const NoticeHandler notify_;
  const ModelLoader loader_;

  std::mutex cpu_fallback_mutex_;  // It is held during a load, so it comes before any other lock.
  mutable std::mutex mutex_;       // Nothing is called while it is held.
  std::condition_variable_any requested_;
  std::shared_ptr<LoadedModel> newest_;
  std::shared_ptr<ModelSource> pending_;  // The replacement to load next.
  bool closed_ = false;
  std::jthread thread_;  // Declared last, so that it is joined first.
};

}  // namespace gsttorch
