#include "gst/base/inference/source_task.hpp"

#include <algorithm>
#include <utility>

#include "cuda/trace_range.hpp"
#include "gst/base/log.hpp"
#include "gst/base/messages.hpp"

namespace gsttorch {
namespace {

double in_milliseconds(Clock::duration time) {
  return std::chrono::duration<double, std::milli>(time).count();
}

}  // namespace

void SourceTask::start() {
  run_.fifo.resume();
  run_.error_posted = false;
  const auto loop = [](gpointer data) {
    auto* task = static_cast<SourceTask*>(data);
    try {
      task->iterate();
    } catch (...) {
      if (!task->run_.error_posted.exchange(true)) post_current_exception(task->run_.element.self());
      task->run_.fifo.report(GST_FLOW_ERROR);
    }
  };
  gst_pad_start_task(run_.element.source_pad(), loop, this, nullptr);
}

void SourceTask::interrupt() {
  run_.fifo.start_flush();
  run_.session.cancel();
}

void SourceTask::pause() {
  gst_pad_pause_task(run_.element.source_pad());
  drop_unsent();
}

void SourceTask::stop() {
  gst_pad_stop_task(run_.element.source_pad());
  drop_unsent();
}

void SourceTask::drop_unsent() {
  run_.fifo.clear();
  late_.release_all();
  // A flush and a stop may both come here at once.
  GST_PAD_STREAM_LOCK(run_.element.source_pad());
  run_.processor.drop_held();
  GST_PAD_STREAM_UNLOCK(run_.element.source_pad());
}

// After a failure, frames are dropped but events still pass, since downstream needs its EOS.
void SourceTask::iterate() {
  std::optional<Fifo::Item> item = run_.fifo.pop(run_.processor.hold_deadline());
  if (!item) {
    gst_pad_pause_task(run_.element.source_pad());
  } else if (auto* event = std::get_if<EventPtr>(&*item)) {
    push(run_.processor.pass_event(std::move(*event)));
  } else if (std::holds_alternative<Fifo::Idle>(*item)) {
    push(run_.processor.release_held());
  } else if (run_.fifo.flow() == GST_FLOW_OK) {
    finish(std::get<std::unique_ptr<PendingFrame>>(std::move(*item)));
  }
}

void SourceTask::finish(std::unique_ptr<PendingFrame> frame) {
  late_.release_finished();
  std::optional<JobResult> result;
  if (const Inference* inference = frame->inference ? &*frame->inference : nullptr) {
    if (const std::optional<Clock::duration> waited = inference->wait_until_overdue()) {
      finish_late(std::move(frame), inference->collect_finished(), *waited);
      return;
    }
    result = run_.session.collect(*inference);
    if (!result) {
      run_.fifo.report(GST_FLOW_FLUSHING);
      return;
    }
  }
  const Clock::time_point collected = Clock::now();
  frame->inference.reset();
  frame->mapper.reset();

  JobResult* inferred = result ? &*result : nullptr;
  const bool has_results = result && (!result->expired || result->inferred() > 0);
  OutputItems items = traced("output", [&] { return complete(std::move(frame->buffer), *frame, inferred); });
  count(*frame, inferred, has_results, Clock::now() - collected);
  push(std::move(items));
}

// The frame's batch has stalled, so the frame leaves with what earlier batches gave it. The reference that stays here
// keeps downstream from writing to the pixels that the batch still reads.
void SourceTask::finish_late(std::unique_ptr<PendingFrame> frame, JobResult result, Clock::duration waited) {
  result.timing.elapsed = waited;
  const bool has_results = result.inferred() > 0;
  OutputItems items = complete(BufferPtr(gst_buffer_ref(frame->buffer.get())), *frame, &result);
  count(*frame, &result, has_results, {});
  late_.keep(std::move(frame));
  push(std::move(items));
}

OutputItems SourceTask::complete(BufferPtr buffer, const PendingFrame& frame, JobResult* result) const {
  return frame.complete({writable(std::move(buffer)), frame.format.get(), result, run_.live});
}

void SourceTask::count(const PendingFrame& frame, const JobResult* result, bool has_results,
                       Clock::duration output_time) {
  const ElementLog log(run_.element.self());
  FrameStats& stats = run_.stats.frames();
  if (result == nullptr) {
    log.trace("Skipped a frame: it is a gap, lies within inference-interval, or has no earlier results to look within");
    stats.count_skipped(false);
    return;
  }
  if (!has_results) {
    log.debug("Skipped a frame after ", in_milliseconds(result->timing.elapsed), " ms, to keep within max-latency");
    stats.count_skipped(true);
  } else {
    log.trace("Inferred a frame in ", in_milliseconds(result->timing.elapsed), " ms, in a batch of ",
              result->timing.batch);
    stats.count_inferred(result->timing.batch, {frame.intake_time, result->timing.queued,
                                                result->timing.elapsed - result->timing.queued, output_time});
    if (result->expired) stats.count_partial();
  }
  if (result->expired && !std::exchange(warned_of_overload_, true)) {
    post_warning(run_.element.self(),
                 has_results
                     ? "Live frames bring more tiles or crops than the model can run, so some pass uninferred to keep "
                       "within max-latency. Raise max-latency or inference-interval, or use a smaller model."
                     : "Live frames come faster than the model runs, so some pass uninferred to keep within "
                       "max-latency. Raise inference-interval, or use a smaller model or fewer cameras.");
  }
  if (run_.live) update_latency(frame, frame.intake_time + result->timing.elapsed + output_time);
}

// `elapsed` leaves out the time spent blocked on downstream. A sink waits for the latency that we report, so counting
// that wait would make the latency grow without end.
void SourceTask::update_latency(const PendingFrame& frame, Clock::duration elapsed) {
  // The planned hold counts from the first frame on, or a sink would drop the first frames that are held.
  const Clock::duration hold = std::max(frame.planned_hold, run_.processor.last_hold());
  if (!run_.allowance.note(elapsed + hold)) return;
  GstElement* element = run_.element.self();
  ElementLog(element).debug("The latency allowance is now ", in_milliseconds(run_.allowance.value()), " ms");
  gst_element_post_message(element, gst_message_new_latency(GST_OBJECT(element)));
}

void SourceTask::push(OutputItems items) {
  for (auto& item : items) {
    if (auto* event = std::get_if<EventPtr>(&item)) {
      push_event(std::move(*event));
    } else if (run_.fifo.flow() == GST_FLOW_OK) {
      run_.fifo.report(gst_pad_push(run_.element.source_pad(), std::get<BufferPtr>(item).release()));
    }
  }
}

void SourceTask::push_event(EventPtr event) {
  // If upstream sent its last frame before the flow error happened, it has not seen the error and will not post it.
  const GstFlowReturn flow = run_.fifo.flow();
  if (GST_EVENT_TYPE(event.get()) == GST_EVENT_EOS && !run_.upstream_saw_flow_error &&
      (flow == GST_FLOW_NOT_LINKED || flow == GST_FLOW_NOT_NEGOTIATED || flow == GST_FLOW_NOT_SUPPORTED)) {
    post_flow_error(run_.element.self(), flow);
  }
  gst_pad_push_event(run_.element.source_pad(), event.release());
}

}  // namespace gsttorch
