// The input side of an inference element. It submits frames to the model, and queues them and the events in the FIFO.
#pragma once

#include <memory>
#include <optional>

#include "gst/base/inference/run_state.hpp"
#include "gst/base/stream_clock.hpp"

namespace gsttorch {

// For the streaming thread only.
class Submitter {
 public:
  explicit Submitter(RunState& run) : run_(run) {}

  // Blocks while the FIFO is full.
  GstFlowReturn submit(BufferPtr buffer, const std::shared_ptr<const VideoFormat>& format);
  // Takes a serialized event. Returns false if flushing.
  bool enqueue(EventPtr event);
  // Takes the flush-stop event, which bypasses the FIFO.
  void note_flush(GstEvent* event) { clock_.follow(event); }
  // Waits until everything in the FIFO has left. Returns false if flushing.
  bool drain();

  // How many frames the model needs in flight to fill its batches.
  int frames_in_flight(const GstVideoInfo& info) const;

 private:
  void check_liveness();
  int fifo_capacity(const GstVideoInfo& info) const;
  bool is_due(const PendingFrame& frame);
  void start_inference(PendingFrame& frame);
  void note_route(BufferMapper::Route route);
  // Tells the scheduler not to wait for more frames of this stream.
  void mark_idle() const { run_.session.stream().queue().mark_idle(); }

  RunState& run_;
  StreamClock clock_;
  int frames_since_inferred_ = 0;
  Orientation orientation_;
  std::optional<BufferMapper::Route> route_;
  bool warned_of_context_ = false;
};

}  // namespace gsttorch
