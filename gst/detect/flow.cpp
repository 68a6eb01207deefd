#include "gst/detect/flow.hpp"

#include <algorithm>
#include <utility>

#include "cuda/trace_range.hpp"
#include "engine/core/error.hpp"
#include "engine/core/text.hpp"
#include "gst/base/liveness.hpp"
#include "gst/base/messages.hpp"
#include "gst/meta/metadata.hpp"

namespace gsttorch {
namespace {

constexpr gsize kMostQueuedBytes = gsize{256} << 20;

int within_memory(int frames, const GstVideoInfo& info, gsize bytes = kMostQueuedBytes) {
  return std::min(frames, static_cast<int>(std::max<gsize>(2, bytes / info.size)));
}

}  // namespace

DetectFlow::DetectFlow(const Element& element, const Settings<DetectSettings>& settings)
    : element_(element),
      settings_(settings),
      models_(element.self(), settings, report_),
      fed_(models_.newest()),
      current_(fed_->settings),
      classes_(current_.classes),
      painter_(element.self()) {
  if (current_.stats_interval > 0) stats_timer_.emplace(element.self(), report_, current_.stats_interval);
}

void DetectFlow::close() {
  if (stats_timer_) stats_timer_->stop();
  models_.close();
}

std::shared_ptr<LoadedModel> DetectFlow::fed() const {
  const std::scoped_lock lock(fed_mutex_);
  return fed_;
}

void DetectFlow::follow_model() {
  std::shared_ptr<LoadedModel> other = models_.newest();
  if (other == fed_) return;
  {
    const std::scoped_lock lock(fed_mutex_);
    fed_.swap(other);
  }
  other->stream.queue().mark_idle();
  current_.classes = fed_->settings.classes;
  classes_ = ClassChoice(current_.classes);
  seen_settings_ = 0;  // They may have changed while it loaded.
}

void DetectFlow::configure_stream() {
  fed_->stream.configure(DetectOptions{current_.limits(), classes_, redaction_.surplus});
}

void DetectFlow::follow_settings() {
  std::optional<DetectSettings> changed = settings_.if_changed(seen_settings_);
  if (!changed) return;
  if (changed->classes != current_.classes) choose_classes(*changed);
  current_ = std::move(*changed);
  configure_stream();
  fed_->stream.set_live(live_, current_.bound());
}

// Downstream may be linked or set to hide at any time. Until we know, it hides whole the frames that we tell too little
// of.
void DetectFlow::follow_redaction() {
  constexpr int kFramesBetweenQueries = 32;
  if (frames_until_redaction_query_-- > 0) return;
  frames_until_redaction_query_ = kFramesBetweenQueries;
  const bool kept_surplus = std::exchange(redaction_, query_redaction(element_.source_pad())).surplus;
  if (redaction_.surplus != kept_surplus) configure_stream();
}

void DetectFlow::choose_classes(const DetectSettings& settings) {
  try {
    fed_->stream.configure(DetectOptions{settings.limits(), ClassChoice(settings.classes), redaction_.surplus});
    classes_ = ClassChoice(settings.classes);
  } catch (const Error& error) {
    // Classes that were set along with another model wait for it.
    if (settings.model == current_.model)
      post_warning(element_.self(), concat(error.what(), " The classes stay as they were."));
  }
}

void DetectFlow::follow_source() {
  live_ = query_liveness(element_.sink_pad()).value_or(false);
  fed_->stream.set_live(live_, current_.bound());
}

int DetectFlow::depth(const GstVideoInfo& info) {
  return within_memory(fed_->stream.queue().depth(), info);
}

Clock::duration DetectFlow::planned_wait(const GstVideoInfo& info) const {
  if (info.fps_n <= 0) return {};
  const double seconds = (current_.inference_interval - 1.0) * info.fps_d / info.fps_n;
  const auto wait = std::min<std::chrono::duration<double>>(std::chrono::duration<double>(seconds), redaction_.wait);
  return std::chrono::duration_cast<Clock::duration>(wait);
}

// A live source must not be held up by inference, or its frames would grow late where we cannot skip them. So there
// is room for all that come while one is under way, or while a sink plays those that have waited for redaction.
int DetectFlow::room(const GstVideoInfo& info) {
  if (!live_) return depth(info);
  const std::optional<Clock::duration> bound = current_.bound();
  const Clock::duration time = bound ? std::max(*bound, allowance_.value()) : planned_wait(info);
  constexpr double kRateIfUnknown = 60;
  const double rate = info.fps_n > 0 ? static_cast<double>(info.fps_n) / info.fps_d : kRateIfUnknown;
  const double frames = rate * std::chrono::duration<double>(time).count();
  const gsize bytes = planned_wait(info) > Clock::duration() ? Lookahead::kMostHeldBytes : kMostQueuedBytes;
  return within_memory(depth(info) + static_cast<int>(std::min(frames, 500.0)), info, bytes);
}

GstFlowReturn DetectFlow::submit(BufferPtr buffer, const std::shared_ptr<const VideoFormat>& format) {
  const int most = room(format->info);
  if (!fifo_.has_room(most)) fed_->stream.queue().mark_idle();
  const GstFlowReturn flow = fifo_.wait_for_room(most);
  told_upstream_ = flow != GST_FLOW_OK;
  if (flow != GST_FLOW_OK) return flow;
  follow_model();
  follow_settings();
  follow_redaction();

  auto frame = std::make_unique<PendingFrame>();
  frame->buffer = std::move(buffer);
  frame->format = format;
  frame->overlay = current_.overlay;
  frame->mask_wait = redaction_.wait;
  frame->planned_wait = planned_wait(format->info);
  if (since_inferred_ >= current_.inference_interval) since_inferred_ = 0;
  const Clock::time_point began = Clock::now();
  if (!is_gap(frame->buffer.get()) && since_inferred_++ == 0) {
    try {
      traced("intake", [&] { begin_inference_somewhere(*frame); });
    } catch (...) {
      if (!failed_.exchange(true)) throw;
      return GST_FLOW_ERROR;
    }
  }
  frame->preparation = Clock::now() - began;
  return fifo_.push(std::move(frame)) ? GST_FLOW_OK : GST_FLOW_FLUSHING;
}

void DetectFlow::begin_inference_somewhere(PendingFrame& frame) {
  try {
    begin_inference(frame);
  } catch (const OutOfGpuMemory& cause) {
    if (!fed_->may_retreat) throw;
    models_.retreat(fed_, cause);
    follow_model();
    follow_settings();
    begin_inference(frame);
  }
}

void DetectFlow::begin_inference(PendingFrame& frame) {
  GstBuffer* buffer = frame.buffer.get();
  const View view = frame.format->view_of(buffer);
  frame.model = fed_;
  if (std::exchange(orientation_, view.orientation) != view.orientation && view.orientation != Orientation{}) {
    post_info(element_.self(), "Frames are inferred upright, as their image-orientation tag asks.");
  }
  const std::optional<int> gpu = fed_->stream.lease().shared->device().gpu;
  const std::optional<CudaResidence> residence = gpu ? cuda_residence(buffer, *gpu) : std::nullopt;
  if (residence && residence->in_our_context) {
    const auto& mapped = frame.mapping.emplace<MappedFrame<Space::device>>(buffer, *frame.format, Access::read);
    frame.ticket = fed_->stream.submit(mapped.frame(), {&view, 1}, residence->producer);
    return;
  }
  if (residence && !std::exchange(warned_of_context_, true)) {
    post_warning(
        element_.self(),
        "Frames come from another CUDA context or GPU, so each is copied through system memory, which is slow. "
        "Decode on the detector's GPU, and add torchdetect to the pipeline before the decoder starts.");
  }
  frame.ticket = fed_->stream.submit(
      frame.mapping.emplace<MappedFrame<Space::host>>(buffer, *frame.format, Access::read).frame(), {&view, 1});
}

bool DetectFlow::enqueue(EventPtr event) {
  const GstEventType type = GST_EVENT_TYPE(event.get());
  if (type == GST_EVENT_EOS || type == GST_EVENT_SEGMENT_DONE) fed_->stream.queue().mark_idle();
  if (type == GST_EVENT_SEGMENT) since_inferred_ = 0;  // The first frame after a seek is the one that gets looked at.
  return fifo_.push(std::move(event));
}

bool DetectFlow::drain() {
  fed_->stream.queue().mark_idle();
  if (!fifo_.push(Fifo::Lull()) || fifo_.wait_until_drained() == GST_FLOW_FLUSHING) return false;
  late_.release_all();  // Upstream may want its buffers back.
  return true;
}

void DetectFlow::start_task() {
  fifo_.resume();
  failed_ = false;
  const auto serve = [](gpointer data) {
    auto* flow = static_cast<DetectFlow*>(data);
    try {
      flow->serve_one();
    } catch (...) {
      if (!flow->failed_.exchange(true)) post_current_exception(flow->element_.self());
      flow->fifo_.report(GST_FLOW_ERROR);
    }
  };
  gst_pad_start_task(element_.source_pad(), serve, this, nullptr);
}

void DetectFlow::interrupt() {
  fifo_.start_flush();
  fed()->stream.queue().cancel();
}

void DetectFlow::pause_task() {
  gst_pad_pause_task(element_.source_pad());
  drop_unsent();
}

void DetectFlow::stop_task() {
  gst_pad_stop_task(element_.source_pad());
  drop_unsent();
}

void DetectFlow::drop_unsent() {
  fifo_.clear();
  late_.release_all();
  // A flush and a stop may both come here at once.
  GST_PAD_STREAM_LOCK(element_.source_pad());
  lookahead_ = {};
  GST_PAD_STREAM_UNLOCK(element_.source_pad());
}

// After a failure frames are dropped, but events still go on: downstream needs its EOS.
void DetectFlow::serve_one() {
  std::optional<Fifo::Item> item = fifo_.pop(lookahead_.deadline());
  if (!item) {
    gst_pad_pause_task(element_.source_pad());
  } else if (auto* event = std::get_if<EventPtr>(&*item)) {
    send(lookahead_.event(std::move(*event)));
  } else if (std::holds_alternative<Fifo::Lull>(*item)) {
    let_held_frames_go();
  } else if (fifo_.flow() == GST_FLOW_OK) {
    finish(std::get<std::unique_ptr<PendingFrame>>(std::move(*item)));
  }
}

void DetectFlow::let_held_frames_go() {
  Lookahead::Ready ready = lookahead_.lull();
  if (lookahead_.blocks_upstream() && !std::exchange(warned_of_queues_, true)) {
    post_warning(
        element_.self(),
        "Skipped frames are hidden whole, because the stream stops while they wait for the next inferred one. "
        "Give each other branch more room, as with queue max-size-time=0 max-size-buffers=0 max-size-bytes=0.");
  }
  send(std::move(ready));
}

void DetectFlow::send(Lookahead::Ready ready) {
  for (auto& item : ready) {
    if (auto* event = std::get_if<EventPtr>(&item)) {
      forward(std::move(*event));
    } else if (fifo_.flow() == GST_FLOW_OK) {
      fifo_.report(gst_pad_push(element_.source_pad(), std::get<BufferPtr>(item).release()));
    }
  }
}

void DetectFlow::forward(EventPtr event) {
  // Upstream may have sent its last frame before we could tell it of the failure, and then would not report it.
  const GstFlowReturn flow = fifo_.flow();
  if (GST_EVENT_TYPE(event.get()) == GST_EVENT_EOS && !told_upstream_ &&
      (flow == GST_FLOW_NOT_LINKED || flow == GST_FLOW_NOT_NEGOTIATED || flow == GST_FLOW_NOT_SUPPORTED)) {
    post_flow_error(element_.self(), flow);
  }
  gst_pad_push_event(element_.source_pad(), event.release());
}

// A frame that a model cannot finish goes to that model's successor.
std::optional<JobResult> DetectFlow::collect(const PendingFrame& frame, const std::shared_ptr<LoadedModel>& model,
                                             const Stream::Ticket& ticket) {
  const Job* job = ticket->wait();
  if (job == nullptr) return std::nullopt;
  try {
    if (!job->not_a_number() || !model->may_widen) return model->stream.collect(ticket);
    const std::shared_ptr<LoadedModel> wider = models_.widen(model);
    return collect(frame, wider, wider->stream.repeat(*job));
  } catch (const OutOfGpuMemory& cause) {
    if (!model->may_retreat) throw;
    const std::shared_ptr<LoadedModel> on_cpu = models_.retreat(model, cause);
    const MappedFrame<Space::host> mapped(frame.buffer.get(), *frame.format, Access::read);
    return collect(frame, on_cpu, on_cpu->stream.repeat(*job, mapped.frame()));
  }
}

void DetectFlow::finish(std::unique_ptr<PendingFrame> frame) {
  late_.release_unread();
  const bool inferred = frame->ticket != nullptr;
  if (const auto waited = inferred ? frame->ticket->wait_until_overdue() : std::nullopt) {
    give_up_on(std::move(frame), *waited);
    return;
  }
  std::optional<JobResult> result = inferred ? collect(*frame, frame->model, frame->ticket) : std::nullopt;
  if (inferred && !result) {
    fifo_.report(GST_FLOW_FLUSHING);
    return;
  }
  const Clock::time_point collected = Clock::now();
  frame->ticket.reset();
  frame->model.reset();
  frame->mapping.emplace<std::monostate>();

  Lookahead::Ready ready = traced("output", [&] { return annotate(std::move(frame->buffer), *frame, result); });
  account_for(*frame, result, Clock::now() - collected);
  send(std::move(ready));
}

// Its batch has stalled. Our reference keeps downstream from writing to what the batch reads.
void DetectFlow::give_up_on(std::unique_ptr<PendingFrame> frame, Clock::duration waited) {
  std::optional result = JobResult{.expired = true, .timing = {.elapsed = waited}};
  Lookahead::Ready ready = annotate(BufferPtr(gst_buffer_ref(frame->buffer.get())), *frame, result);
  account_for(*frame, result, {});
  late_.keep(std::move(frame));
  send(std::move(ready));
}

Lookahead::Ready DetectFlow::annotate(BufferPtr buffer, const PendingFrame& frame, std::optional<JobResult>& result) {
  const VideoFormat& format = *frame.format;
  buffer = writable(std::move(buffer));
  std::shared_ptr<const FrameAnalysis> analysis;
  if (result && !result->expired) {
    analysis = std::make_shared<const FrameAnalysis>(std::move(result->regions.front()));
    if ((analysis->truncated || !analysis->surplus.empty()) && !std::exchange(warned_of_cap_, true)) {
      post_warning(element_.self(),
                   "A frame has more objects than max-detections or the model's own limit, so the least sure are not "
                   "reported. Raise that limit or threshold, or set classes.");
    }
    attach_detections(buffer.get(), analysis, format.size_of(buffer.get()));
  }
  if (frame.overlay) buffer = painter_.paint(std::move(buffer), format, ClassChoice());
  const Lookahead::Rules rules{frame.mask_wait, live_};
  return analysis ? lookahead_.inferred(std::move(buffer), format, std::move(analysis), rules)
                  : lookahead_.skipped(std::move(buffer), format, rules);
}

// Time spent waiting for downstream is left out. A sink that waits out our latency would otherwise feed it.
void DetectFlow::account_for(const PendingFrame& frame, const std::optional<JobResult>& result,
                             Clock::duration output) {
  if (!result) {
    report_->frames().count_skipped(false);
    return;
  }
  if (!result->shortage.empty() && !std::exchange(warned_of_memory_, true)) {
    post_warning(element_.self(), concat("Running smaller batches for as long as ", result->shortage, '.'));
  }
  if (!result->expired) {
    report_->frames().count_inferred(result->timing.batch, {frame.preparation, result->timing.queued,
                                                            result->timing.elapsed - result->timing.queued, output});
  } else {
    report_->frames().count_skipped(true);
    if (!std::exchange(warned_of_overload_, true)) {
      post_warning(element_.self(),
                   "Live frames come faster than the model runs, so some pass uninferred to keep within max-latency. "
                   "Raise inference-interval, or use a smaller model or fewer cameras.");
    }
  }
  // The first frame tells of the wait to come, or a sink would drop those that are held first.
  const Clock::duration held = std::max(frame.planned_wait, lookahead_.delay());
  if (live_ && allowance_.note(frame.preparation + result->timing.elapsed + output + held)) {
    gst_element_post_message(element_.self(), gst_message_new_latency(GST_OBJECT(element_.self())));
  }
}

}  // namespace gsttorch
