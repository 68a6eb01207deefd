// torchdetect's dealings with its pipeline: states, events and queries. flow.hpp has the frames' way.
#include "engine/core/error.hpp"
#include "gst/base/messages.hpp"
#include "gst/detect/class_query.hpp"
#include "gst/detect/flow.hpp"
#include "gst/elements.hpp"

namespace gsttorch {
namespace {

void warn_of_lossy_copies(GstElement* element) {
  guint major = 0;
  guint minor = 0;
  guint micro = 0;
  guint nano = 0;
  gst_version(&major, &minor, &micro, &nano);
  if (major == 1 && minor == 28 && micro <= 2) {
    post_warning(element, "GStreamer 1.28.0 to 1.28.2 lose detections whenever a buffer is copied. Update to 1.28.3.");
  }
}

// Asks upstream's pools for the frames that we hold, on top of those that downstream does.
void reserve_frames(GstQuery* query, guint frames, guint frame_bytes) {
  if (gst_query_get_n_allocation_pools(query) == 0) gst_query_add_allocation_pool(query, nullptr, frame_bytes, 0, 0);
  for (guint i = 0; i < gst_query_get_n_allocation_pools(query); ++i) {
    GstBufferPool* borrowed = nullptr;
    guint size = 0;
    guint least = 0;
    guint most = 0;
    gst_query_parse_nth_allocation_pool(query, i, &borrowed, &size, &least, &most);
    const ObjectPtr<GstBufferPool> pool(borrowed);
    least = most == 0 ? least + frames : std::min(least + frames, most);
    gst_query_set_nth_allocation_pool(query, i, pool.get(), size, least, most);
  }
}

class Detect final : public Element {
 public:
  using Element::Element;

  static std::vector<GParamSpec*> specs() {
    std::vector<GParamSpec*> all = Settings<DetectSettings>::specs();
    all.push_back(g_param_spec_boxed("stats", "Statistics", "The device and precision in use, frame counts and latency",
                                     GST_TYPE_STRUCTURE,
                                     static_cast<GParamFlags>(G_PARAM_READABLE | G_PARAM_STATIC_STRINGS)));
    return all;
  }

  void get_property(std::size_t index, GValue* value) override {
    if (index < DetectSettings::properties().size()) {
      Element::get_property(index, value);
      return;
    }
    const std::scoped_lock lock(mutex_);
    g_value_take_boxed(value, report_->stats(self()));
  }

  void open() override {
    if (const std::optional<int> gpu = intended_gpu()) announce_context(self(), *gpu);
  }

  void property_changed(std::string_view name) override {
    const std::shared_ptr<DetectFlow> running = name == "model" ? flow() : nullptr;
    if (running) running->models().replace();
  }

  void start() override {
    const auto started = std::make_shared<DetectFlow>(*this, settings_);
    warn_of_lossy_copies(self());
    {
      const std::scoped_lock lock(mutex_);
      report_ = started->report();
      flow_ = started;
    }
    // Another thread may have set it while the first one loaded.
    if (settings_.snapshot().model != started->models().newest()->settings.model) property_changed("model");
  }

  void stop() override {
    set_source_active(false);  // A flush that raced with the deactivation may have restarted the task.
    if (const std::shared_ptr<DetectFlow> running = flow()) running->close();
    std::shared_ptr<DetectFlow> stopped;
    const std::scoped_lock lock(mutex_);
    stopped.swap(flow_);
  }

  void set_source_active(bool active) override {
    const std::shared_ptr<DetectFlow> running = flow();
    if (running && active) {
      running->start_task();
    } else if (running) {
      running->interrupt();
      running->stop_task();
    }
  }

  GstFlowReturn chain(BufferPtr buffer, const std::shared_ptr<const VideoFormat>& format) override {
    const std::shared_ptr<DetectFlow> running = flow();
    return running ? running->submit(std::move(buffer), format) : GST_FLOW_FLUSHING;
  }

  bool event(GstPad* pad, EventPtr event) override {
    const std::shared_ptr<DetectFlow> running = flow();
    const GstEventType type = GST_EVENT_TYPE(event.get());
    if (running && pad == sink_pad()) {
      if (type == GST_EVENT_FLUSH_START) return start_flush(*running, std::move(event));
      if (type == GST_EVENT_FLUSH_STOP) return stop_flush(*running, std::move(event));
      if (type == GST_EVENT_CAPS) running->follow_source();
      if (GST_EVENT_IS_SERIALIZED(event.get())) return running->enqueue(std::move(event));
    }
    if (running && type == GST_EVENT_RECONFIGURE) running->relinked();
    return Element::event(pad, std::move(event));
  }

  bool query(GstPad* pad, GstQuery* query) override {
    // Neighbours choose their context on their way to READY, when we may still be in NULL.
    if (is_cuda_context_query(query)) {
      const std::optional<int> gpu = intended_gpu();
      if (gpu && answer_context_query(self(), query, *gpu)) return true;
    }
    const std::shared_ptr<DetectFlow> running = flow();
    if (!running) return Element::query(pad, query);
    if (pad == source_pad() && is_class_query(query)) {
      const std::shared_ptr<LoadedModel> model = running->models().newest();
      answer_class_query(query, *model->stream.vocabulary());
    }
    if (pad == sink_pad() && GST_QUERY_IS_SERIALIZED(query) && !running->drain()) return false;
    const bool answered = Element::query(pad, query);
    if (pad == sink_pad() && GST_QUERY_TYPE(query) == GST_QUERY_ALLOCATION) return answer_allocation(*running, query);
    if (answered && GST_QUERY_TYPE(query) == GST_QUERY_LATENCY) add_latency(*running, query);
    return answered;
  }

 private:
  PropertyStore& properties() override { return settings_; }

  std::shared_ptr<DetectFlow> flow() const {
    const std::scoped_lock lock(mutex_);
    return flow_;
  }

  std::optional<int> intended_gpu() const {
    try {
      return choose_device(parse_device(settings_.snapshot().device), gpu_supply()).device.gpu;
    } catch (const Error&) {
      return std::nullopt;  // start() will report it.
    }
  }

  bool start_flush(DetectFlow& running, EventPtr event) const {
    running.interrupt();
    const bool pushed = gst_pad_push_event(source_pad(), event.release()) != FALSE;
    running.pause_task();
    return pushed;
  }

  bool stop_flush(DetectFlow& running, EventPtr event) const {
    running.interrupt();  // In case no flush was started.
    running.pause_task();
    const bool pushed = gst_pad_push_event(source_pad(), event.release()) != FALSE;
    // Caps and the like outlast a flush, also those that were dropped from the FIFO.
    const auto restore = [](GstPad* /*pad*/, GstEvent** sticky, gpointer source) -> gboolean {
      gst_pad_store_sticky_event(GST_PAD(source), *sticky);
      return TRUE;
    };
    gst_pad_sticky_events_foreach(sink_pad(), restore, source_pad());
    if (gst_pad_is_active(source_pad()) != FALSE) running.start_task();
    return pushed;
  }

  static bool answer_allocation(DetectFlow& running, GstQuery* query) {
    GstCaps* caps = nullptr;
    gst_query_parse_allocation(query, &caps, nullptr);
    GstVideoInfo info;
    if (caps == nullptr || gst_video_info_from_caps(&info, caps) == FALSE) return false;
    reserve_frames(query, running.depth(info) + 1, info.size);  // One more is with the source task.
    return true;
  }

  static void add_latency(const DetectFlow& running, GstQuery* query) {
    gboolean live = FALSE;
    GstClockTime least = 0;
    GstClockTime most = 0;
    gst_query_parse_latency(query, &live, &least, &most);
    const GstClockTime ours = std::chrono::nanoseconds(running.latency()).count();
    gst_query_set_latency(query, live, least + ours, GST_CLOCK_TIME_IS_VALID(most) ? most + ours : most);
  }

  Settings<DetectSettings> settings_;
  mutable std::mutex mutex_;
  std::shared_ptr<DetectFlow> flow_;  // From start to stop.
  std::shared_ptr<Report> report_ = std::make_shared<Report>();
};

}  // namespace

constexpr ElementKind kDetectElement{
    "torchdetect",
    "GstTorchDetect",
    "PyTorch object detector",
    "Filter/Analyzer/Video",
    "Finds objects with a PyTorch model, on a GPU or the CPU, and attaches them as metadata",
    Detect::specs,
    make_element<Detect>};

}  // namespace gsttorch
