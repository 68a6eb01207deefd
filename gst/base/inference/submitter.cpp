#include "gst/base/inference/submitter.hpp"

#include <algorithm>
#include <utility>

#include "cuda/trace_range.hpp"
#include "engine/core/text.hpp"
#include "gst/base/liveness.hpp"
#include "gst/base/log.hpp"
#include "gst/base/messages.hpp"

namespace gsttorch {
namespace {

constexpr gsize kMaxFifoBytes = gsize{256} << 20;

int frames_within(int frames, const GstVideoInfo& info, gsize bytes) {
  return std::min(frames, static_cast<int>(std::max<gsize>(2, bytes / info.size)));
}

const char* describe_route(BufferMapper::Route route) {
  if (route == BufferMapper::Route::cuda_memory) return "CUDA memory, in place";
  if (route == BufferMapper::Route::foreign_cuda_memory) return "another CUDA context, through system memory";
  return "system memory";
}

}  // namespace

int Submitter::frames_in_flight(const GstVideoInfo& info) const {
  return frames_within(run_.session.stream().queue().depth(), info, kMaxFifoBytes);
}

// Inference must not block a live source, or its frames would grow late upstream, where they cannot be skipped. So
// the FIFO has room for all that arrive while one is inferred, or while a sink plays those that the processor held.
int Submitter::fifo_capacity(const GstVideoInfo& info) const {
  if (!run_.live) return frames_in_flight(info);
  const std::optional<Clock::duration> bound = run_.processor.settings().latency_bound();
  const Clock::duration hold = run_.processor.planned_hold(info);
  const Clock::duration time = bound ? std::max(*bound, run_.allowance.value()) : hold;
  constexpr double kRateIfUnknown = 60;
  const double rate = info.fps_n > 0 ? static_cast<double>(info.fps_n) / info.fps_d : kRateIfUnknown;
  const double frames = rate * std::chrono::duration<double>(time).count();
  const gsize bytes = hold > Clock::duration() ? FrameProcessor::kMaxHeldBytes : kMaxFifoBytes;
  return frames_within(frames_in_flight(info) + static_cast<int>(std::min(frames, 500.0)), info, bytes);
}

GstFlowReturn Submitter::submit(BufferPtr buffer, const std::shared_ptr<const VideoFormat>& format) {
  const int capacity = fifo_capacity(format->info);
  if (!run_.fifo.has_room(capacity)) mark_idle();
  const GstFlowReturn flow = run_.fifo.wait_for_room(capacity);
  run_.upstream_saw_flow_error = flow != GST_FLOW_OK;
  if (flow != GST_FLOW_OK) return flow;
  const StreamClock::Tick tick = clock_.tick(buffer.get(), format->info);
  run_.processor.begin_frame(run_.session.update(), {buffer.get(), format.get(), tick.seconds, tick.restarted});
  run_.session.set_live(run_.live, run_.processor.settings().latency_bound());

  auto frame = std::make_unique<PendingFrame>();
  frame->buffer = std::move(buffer);
  frame->format = format;
  frame->planned_hold = run_.processor.planned_hold(format->info);
  const Clock::time_point began = Clock::now();
  try {
    if (is_due(*frame)) traced("intake", [&] { start_inference(*frame); });
  } catch (...) {
    if (!run_.error_posted.exchange(true)) throw;
    return GST_FLOW_ERROR;
  }
  frame->intake_time = Clock::now() - began;
  frame->complete = run_.processor.completion();
  return run_.fifo.push(std::move(frame)) ? GST_FLOW_OK : GST_FLOW_FLUSHING;
}

// Counts the frame against inference-interval.
bool Submitter::is_due(const PendingFrame& frame) {
  if (frames_since_inferred_ >= run_.processor.settings().inference_interval) frames_since_inferred_ = 0;
  if (is_gap(frame.buffer.get())) return false;
  if (frames_since_inferred_ == 0 && !run_.processor.can_infer(frame.buffer.get(), *frame.format)) return false;
  return frames_since_inferred_++ == 0;
}

void Submitter::start_inference(PendingFrame& frame) {
  const std::span<const View> regions = run_.processor.regions(frame.buffer.get(), *frame.format);
  const Orientation orientation = frame.format->orientation;
  if (std::exchange(orientation_, orientation) != orientation && orientation != Orientation{}) {
    post_info(run_.element.self(), "Frames are inferred upright, as their image-orientation tag asks.");
  }
  BufferMapper& mapper = frame.mapper.emplace(frame.buffer.get(), *frame.format);
  frame.inference.emplace(run_.session.submit(mapper, regions));
  if (!regions.empty()) note_route(mapper.route());
}

void Submitter::note_route(BufferMapper::Route route) {
  if (std::exchange(route_, route) == route) return;
  GstElement* element = run_.element.self();
  ElementLog(element).info("The model reads frames from ", describe_route(route));
  if (route == BufferMapper::Route::foreign_cuda_memory && !std::exchange(warned_of_context_, true)) {
    post_warning(
        element,
        concat("Frames come from another CUDA context or GPU, so each is copied through system memory, which is slow. "
               "Decode on the detector's GPU, and add ",
               GST_OBJECT_NAME(gst_element_get_factory(element)), " to the pipeline before the decoder starts."));
  }
}

bool Submitter::enqueue(EventPtr event) {
  const GstEventType type = GST_EVENT_TYPE(event.get());
  clock_.follow(event.get());
  if (type == GST_EVENT_CAPS) check_liveness();
  if (type == GST_EVENT_EOS || type == GST_EVENT_SEGMENT_DONE) mark_idle();
  if (type == GST_EVENT_SEGMENT) frames_since_inferred_ = 0;  // The first frame after a seek is always inferred.
  return run_.fifo.push(std::move(event));
}

// Liveness decides how long frames wait for a batch, and how many the FIFO holds.
void Submitter::check_liveness() {
  const InferenceSettings& settings = run_.processor.settings();
  run_.live = query_liveness(run_.element.sink_pad()).value_or(false);
  run_.session.set_live(run_.live, settings.latency_bound());
  ElementLog(run_.element.self())
      .info("The source is ", run_.live ? concat("live, with max-latency=", settings.max_latency) : "not live",
            "; inference-interval=", settings.inference_interval);
}

bool Submitter::drain() {
  mark_idle();
  return run_.fifo.push(Fifo::Idle()) && run_.fifo.wait_until_drained() != GST_FLOW_FLUSHING;
}

}  // namespace gsttorch
