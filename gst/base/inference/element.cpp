#include "gst/base/inference/element.hpp"

#include <algorithm>
#include <utility>

#include "engine/core/error.hpp"
#include "gst/base/cuda_interop.hpp"
#include "gst/base/inference/run.hpp"
#include "gst/base/log.hpp"

namespace gsttorch {
namespace {

// Asks upstream's pools for the frames that this element holds, on top of those that downstream holds.
bool reserve_pool_frames(const Submitter& submitter, GstQuery* query) {
  GstCaps* caps = nullptr;
  gst_query_parse_allocation(query, &caps, nullptr);
  GstVideoInfo info;
  if (caps == nullptr || gst_video_info_from_caps(&info, caps) == FALSE) return false;
  const guint frames = submitter.frames_in_flight(info) + 1;  // The source task holds one more.
  if (gst_query_get_n_allocation_pools(query) == 0) gst_query_add_allocation_pool(query, nullptr, info.size, 0, 0);
  for (guint i = 0; i < gst_query_get_n_allocation_pools(query); ++i) {
    GstBufferPool* borrowed = nullptr;
    guint size = 0;
    guint min = 0;
    guint max = 0;
    gst_query_parse_nth_allocation_pool(query, i, &borrowed, &size, &min, &max);
    const ObjectPtr<GstBufferPool> pool(borrowed);
    min = max == 0 ? min + frames : std::min(min + frames, max);
    gst_query_set_nth_allocation_pool(query, i, pool.get(), size, min, max);
  }
  return true;
}

void add_own_latency(GstElement* element, Clock::duration latency, GstQuery* query) {
  gboolean live = FALSE;
  GstClockTime min = 0;
  GstClockTime max = 0;
  gst_query_parse_latency(query, &live, &min, &max);
  const GstClockTime ours = std::chrono::nanoseconds(latency).count();
  gst_query_set_latency(query, live, min + ours, GST_CLOCK_TIME_IS_VALID(max) ? max + ours : max);
  ElementLog(element).debug("Reporting a latency of ", ours / GST_MSECOND, " ms, on top of upstream's ",
                            min / GST_MSECOND, " ms");
}

}  // namespace

GParamSpec* InferenceElementBase::stats_spec() {
  return g_param_spec_boxed("stats", "Statistics", "The device and precision in use, frame counts and latency",
                            GST_TYPE_STRUCTURE, static_cast<GParamFlags>(G_PARAM_READABLE | G_PARAM_STATIC_STRINGS));
}

void InferenceElementBase::get_stats(GValue* value) const {
  const std::scoped_lock lock(mutex_);
  g_value_take_boxed(value, stats_->to_structure(self()));
}

std::shared_ptr<InferenceRun> InferenceElementBase::run() const {
  const std::scoped_lock lock(mutex_);
  return run_;
}

std::shared_ptr<LoadedModel> InferenceElementBase::newest_model() const {
  const std::shared_ptr<InferenceRun> running = run();
  return running ? running->newest_model() : nullptr;
}

std::optional<int> InferenceElementBase::intended_gpu() const {
  try {
    return choose_device(parse_device(device_setting()), gpu_inventory()).device.gpu;
  } catch (const Error&) {
    return std::nullopt;  // start() will report it.
  }
}

void InferenceElementBase::open() {
  if (const std::optional<int> gpu = intended_gpu()) announce_context(self(), *gpu);
}

void InferenceElementBase::property_changed(std::string_view name) {
  const std::shared_ptr<InferenceRun> running = name == "model" ? run() : nullptr;
  if (!running) return;
  ElementLog(self()).info("Replacing the model with \"", model_setting(), '"');
  running->replace_model();
}

void InferenceElementBase::start() {
  const auto started = std::make_shared<InferenceRun>(*this, make_processor(), make_model_source());
  {
    const std::scoped_lock lock(mutex_);
    stats_ = started->stats();
    run_ = started;
  }
  // Another thread may have set the property while the first model loaded.
  if (model_setting() != started->newest_model()->spec.request.file.string()) property_changed("model");
}

void InferenceElementBase::stop() {
  set_source_active(false);  // A flush that raced with the deactivation may have restarted the task.
  if (const std::shared_ptr<InferenceRun> running = run()) running->close();
  std::shared_ptr<InferenceRun> stopped;  // Destroyed after the lock is released.
  const std::scoped_lock lock(mutex_);
  stopped.swap(run_);
}

void InferenceElementBase::set_source_active(bool active) {
  const std::shared_ptr<InferenceRun> running = run();
  if (!running) return;
  if (active) {
    running->source_task().start();
  } else {
    running->source_task().interrupt();
    running->source_task().stop();
  }
}

GstFlowReturn InferenceElementBase::chain(BufferPtr buffer, const std::shared_ptr<const VideoFormat>& format) {
  const std::shared_ptr<InferenceRun> running = run();
  return running ? running->submitter().submit(std::move(buffer), format) : GST_FLOW_FLUSHING;
}

bool InferenceElementBase::event(GstPad* pad, EventPtr event) {
  const std::shared_ptr<InferenceRun> running = run();
  const GstEventType type = GST_EVENT_TYPE(event.get());
  if (running && pad == sink_pad()) {
    if (type == GST_EVENT_FLUSH_START) return start_flush(running->source_task(), std::move(event));
    if (type == GST_EVENT_FLUSH_STOP) {
      running->submitter().note_flush(event.get());
      return stop_flush(running->source_task(), std::move(event));
    }
    if (GST_EVENT_IS_SERIALIZED(event.get())) return running->submitter().enqueue(std::move(event));
  }
  if (running && type == GST_EVENT_RECONFIGURE) running->relinked();
  return FilterElement::event(pad, std::move(event));
}

bool InferenceElementBase::start_flush(SourceTask& task, EventPtr event) const {
  ElementLog(self()).debug("Flushing");
  task.interrupt();
  const bool pushed = gst_pad_push_event(source_pad(), event.release()) != FALSE;
  task.pause();
  return pushed;
}

bool InferenceElementBase::stop_flush(SourceTask& task, EventPtr event) const {
  task.interrupt();  // A flush-stop may come without a flush-start.
  task.pause();
  const bool pushed = gst_pad_push_event(source_pad(), event.release()) != FALSE;
  // Sticky events such as caps outlast a flush, even those that were dropped from the FIFO.
  const auto restore = [](GstPad* /*pad*/, GstEvent** sticky, gpointer source) -> gboolean {
    gst_pad_store_sticky_event(GST_PAD(source), *sticky);
    return TRUE;
  };
  gst_pad_sticky_events_foreach(sink_pad(), restore, source_pad());
  if (gst_pad_is_active(source_pad()) != FALSE) task.start();
  return pushed;
}

bool InferenceElementBase::query(GstPad* pad, GstQuery* query) {
  // Neighbours choose their context on their way to READY, when this element may still be in NULL.
  if (is_cuda_context_query(query)) {
    const std::optional<int> gpu = intended_gpu();
    if (gpu && answer_context_query(self(), query, *gpu)) return true;
  }
  const std::shared_ptr<InferenceRun> running = run();
  if (!running) return FilterElement::query(pad, query);
  if (pad == sink_pad() && GST_QUERY_IS_SERIALIZED(query)) {
    if (!running->submitter().drain()) return false;
    running->source_task().release_late_frames();  // Upstream may want its buffers back.
  }
  const bool answered = FilterElement::query(pad, query);
  const GstQueryType type = GST_QUERY_TYPE(query);
  if (pad == sink_pad() && type == GST_QUERY_ALLOCATION) return reserve_pool_frames(running->submitter(), query);
  if (answered && type == GST_QUERY_LATENCY) add_own_latency(self(), running->latency(), query);
  return answered;
}

}  // namespace gsttorch
