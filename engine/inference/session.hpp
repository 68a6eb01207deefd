// Runs a model on one stream's frames, and hides every fallback from the caller.
//
// When GPU memory is short, workers first split their batches. If not even one frame fits, a model whose device was
// chosen automatically moves to the CPU. A model that overflows an automatically chosen fp16 is reloaded at fp32. The
// frames in flight are then run again, so none loses its result. The owner learns of all this through notices.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <utility>

#include "engine/inference/model_slot.hpp"

namespace gsttorch {

// Maps a frame's pixels where the session needs them. A frame that was mapped on the GPU is also mapped on the host
// after a CPU fallback. Each mapping must stay valid for as long as the mapper lives.
class FrameMapper {
 public:
  struct OnGpu {
    DeviceFrame frame;
    StreamHandle producer = nullptr;  // The CUDA stream that may still be writing the frame.
  };

  virtual ~FrameMapper() = default;
  // Nothing unless the frame lies in the primary context of that GPU.
  virtual std::optional<OnGpu> map_on_gpu(int gpu) = 0;
  virtual HostFrame map_on_host() = 0;
};

// A frame in flight. Destroying it withdraws the frame's job, or waits for the job if it is running.
class Inference {
 public:
  Inference(Inference&&) noexcept = default;
  Inference& operator=(Inference&&) = delete;

  // Waits as long as the latency bound allows. If the job is still running then, returns the time since submission.
  std::optional<Clock::duration> wait_until_overdue() const { return ticket_->wait_until_overdue(); }
  // The results that an overdue job has so far.
  JobResult collect_finished() const { return model_->stream.collect_finished(ticket_); }
  bool is_running() const { return ticket_->is_running(); }

 private:
  friend class Session;
  Inference(std::shared_ptr<LoadedModel> model, FrameMapper& frame, Stream::Ticket ticket)
      : model_(std::move(model)), frame_(&frame), ticket_(std::move(ticket)) {}

  std::shared_ptr<LoadedModel> model_;
  FrameMapper* frame_;
  Stream::Ticket ticket_;  // Declared after the model, so that it is destroyed first.
};

// One thread submits frames and one collects them. They may be the same thread.
class Session {
 public:
  struct Hooks {
    NoticeHandler on_notice;
    // Optional. It is called on the submitting thread before the first frame goes to a replacement or a fallback, so
    // that the owner can apply the options that it has changed since the load.
    std::function<void(LoadedModel&)> on_new_model;
    ModelLoader load = acquire_model;
  };

  // Loads the model, or shares one that is already loaded. Throws.
  Session(ModelSpec spec, Hooks hooks);

  // For the submitting thread.

  // Directs new frames to the newest model, and returns its stream. submit() does this too.
  Stream& update();
  // The stream that frames go to now.
  Stream& stream() { return active_->stream; }
  // A live stream's frames expire if they cannot end within `bound`. This holds for later models too.
  void set_live(bool live, std::optional<Clock::duration> bound);
  // Never blocks on the model, except to load a fallback. The mapper must outlive the result. A frame without regions
  // is not mapped. Throws.
  Inference submit(FrameMapper& frame, std::span<const View> regions);

  // For the collecting thread. Waits for the frame's result. Returns nothing if the frame was cancelled, and throws
  // if it failed and no fallback applies.
  std::optional<JobResult> collect(const Inference& inference);

  // For any thread.

  std::shared_ptr<LoadedModel> newest() const { return slot_.newest(); }
  // Loads another model in the background. Frames go to the old one until it is ready, and also if it fails to load.
  void replace(std::shared_ptr<ModelSource> source) { slot_.replace(std::move(source)); }
  // Cancels the frames whose batch has not started.
  void cancel();
  // Waits for a replacement that is loading. After this, notices come only from submit() and collect().
  void close() { slot_.close(); }

 private:
  Inference submit_to_active(FrameMapper& frame, std::span<const View> regions);
  std::optional<JobResult> collect_or_fall_back(const Inference& inference);

  const Hooks hooks_;
  ModelSlot slot_;
  std::mutex active_mutex_;
  std::shared_ptr<LoadedModel> active_;  // Only the submitting thread changes it, so that thread needs no lock to read.
  bool live_ = false;
  std::optional<Clock::duration> bound_;
  bool reported_smaller_batches_ = false;
};

}  // namespace gsttorch
