// torchpublish
#include <thread>

#include "engine/core/error.hpp"
#include "engine/core/text.hpp"
#include "engine/sinks/file/line_writer.hpp"
#include "engine/sinks/json_line.hpp"
#include "engine/sinks/mqtt/mqtt_settings.hpp"
#include "gst/base/liveness.hpp"
#include "gst/base/messages.hpp"
#include "gst/elements.hpp"
#include "gst/meta/metadata.hpp"
#include "gst/publish/broker_output.hpp"
#include "gst/publish/bus_writer.hpp"
#include "gst/publish/pipeline_watch.hpp"
#include "gst/publish/settings.hpp"
#include "gst/zones/event_relay.hpp"
#include "gst/zones/stream_name_query.hpp"

namespace gsttorch {
namespace {

constexpr std::chrono::milliseconds kRetryInterval(20);

class Publish final : public FilterElement {
 public:
  using FilterElement::FilterElement;

  static std::vector<GParamSpec*> specs() {
    std::vector<GParamSpec*> all = Settings<PublishSettings>::specs();
    all.push_back(g_param_spec_boxed("stats", "Statistics", "The messages queued, delivered to the broker, and lost",
                                     GST_TYPE_STRUCTURE,
                                     static_cast<GParamFlags>(G_PARAM_READABLE | G_PARAM_STATIC_STRINGS)));
    return all;
  }

  void get_property(std::size_t index, GValue* value) override {
    if (index == PublishSettings::properties().size()) {
      g_value_take_boxed(value, stats());
    } else if (index == PublishSettings::kLocationIndex) {
      const std::string location = shown_location(settings_.snapshot().location);
      g_value_set_string(value, location.empty() ? nullptr : location.c_str());
    } else {
      FilterElement::get_property(index, value);
    }
  }

  void start() override {
    watch_.reset();
    started_with_ = settings_.snapshot();
    if (started_with_.location.empty()) {
      throw Error(Error::Kind::bad_setting,
                  "There is nowhere to write. Set location= to a file, - for standard output, or mqtt://HOST/TOPIC.");
    }
    stream_name_ = name_from(started_with_, "");
    frames_ = 0;
    has_camera_ = false;
    knows_if_live_ = false;
    std::shared_ptr<BrokerOutput> broker;
    if (started_with_.location == BusWriter::kLocation) {
      writer_ = std::make_shared<BusWriter>(self());
    } else if (is_mqtt_address(started_with_.location)) {
      broker = std::make_shared<BrokerOutput>(self(), started_with_, stream_name_);
    } else {
      writer_ = LineWriter::open(started_with_.location, started_with_.append);
      if (!writer_) {
        post_warning(self(), concat("Nothing reads the pipe \"", started_with_.location,
                                    "\" yet, so frames wait. Start its reader, or set location= to a file."));
      }
    }
    watch_ = std::make_unique<PipelineWatch>(self());
    relay_ = std::make_unique<EventRelay>(self(), started_with_.events_alone(), [this](const FrameRecord& record) {
      return started_with_.events_alone() ? send_events(record) : send_frame(record);
    });
    const std::scoped_lock lock(mutex_);
    broker_.swap(broker);
  }

  void stop() override {
    if (const std::unique_ptr<EventRelay> relay = std::move(relay_)) guarded(self(), [&] { relay->finish(); });
    std::unique_ptr<PipelineWatch> run = std::move(watch_);
    const std::shared_ptr<LineWriter> writer = std::move(writer_);
    // A stop is the normal end of a live stream. Any other stream has been cut short by it.
    if (writer && is_live_ && frames_ > 0) {
      run->on_clean_stop([writer] { writer->commit(); });
      watch_ = std::move(run);
    }
    if (!broker_) return;
    broker_->close(stream_name_);
    broker_->require_delivery();
  }

  void set_source_active(bool active) override { set_flushing(!active); }

  bool event(GstPad* pad, EventPtr event) override {
    const GstEventType type = GST_EVENT_TYPE(event.get());
    if (type == GST_EVENT_FLUSH_START || type == GST_EVENT_FLUSH_STOP) set_flushing(type == GST_EVENT_FLUSH_START);
    if (const std::optional<CameraReport> camera = parse_camera_event(event.get())) note_camera(*camera);
    if (pad == sink_pad() && GST_EVENT_IS_STICKY(event.get())) follow_origin();
    if (type == GST_EVENT_STREAM_START) knows_if_live_ = false;
    if (pad == sink_pad() && GST_EVENT_IS_SERIALIZED(event.get()) && relay_) relay_->follow(event.get());
    // The output ends before EOS is forwarded, since applications stop the pipeline as soon as they see it.
    if (type == GST_EVENT_EOS && !end_output()) return false;
    return FilterElement::event(pad, std::move(event));
  }

  bool query(GstPad* pad, GstQuery* query) override {
    if (pad == sink_pad() && GST_QUERY_TYPE(query) == GST_QUERY_CUSTOM &&
        answer_stream_name_query(query, name_from(settings_.snapshot(), source_name()))) {
      return true;
    }
    return FilterElement::query(pad, query);
  }

  GstFlowReturn chain(BufferPtr buffer, const std::shared_ptr<const VideoFormat>& format) override {
    if (!await_reader()) return GST_FLOW_FLUSHING;
    follow_liveness();
    FrameRecord record{.analysis = read_analysis(buffer.get(), format->size_of(buffer.get()))};
    record.stream = stream_name_;
    if (origin().is_file) record.source = origin().place;
    record.pts = stream_time(buffer.get());
    record.orientation = format->orientation;
    record.frame = frames_++;
    const bool sent = relay_->pass(std::move(record), origin().is_file || has_duration_);
    return sent ? gst_pad_push(source_pad(), buffer.release()) : GST_FLOW_FLUSHING;
  }

 private:
  PropertyStore& properties() override { return settings_; }

  std::string name_from(const PublishSettings& settings, const std::string& of_source) const {
    if (!settings.stream_name.empty()) return settings.stream_name;
    return of_source.empty() ? TextPtr(gst_element_get_name(self())).get() : of_source;
  }

  JsonOptions json_options() const { return {started_with_.masks, started_with_.embeddings}; }

  void follow_origin() {
    stream_name_ = name_from(started_with_, origin().name);
    const std::scoped_lock lock(mutex_);
    source_name_ = origin().name;
  }

  std::string source_name() const {
    const std::scoped_lock lock(mutex_);
    return source_name_;
  }

  void follow_liveness() {
    if (knows_if_live_) return;
    const std::optional<bool> live = query_liveness(sink_pad());
    knows_if_live_ = live.has_value();
    is_live_ = live.value_or(false);
    gint64 duration = 0;
    has_duration_ =
        !is_live_ && gst_pad_peer_query_duration(sink_pad(), GST_FORMAT_TIME, &duration) != FALSE && duration > 0;
    if (broker_) broker_->set_live(is_live_);
  }

  void note_camera(const CameraReport& camera) {
    has_camera_ = true;
    if (const std::shared_ptr<BrokerOutput> output = broker()) output->report(camera);
  }

  // A video may be empty, but a camera that gave no frame has failed to start.
  bool has_ended_cleanly() const {
    return !watch_->has_failed() && (frames_ > 0 || (watch_->receives_messages() && !has_camera_));
  }

  // These five return false if a flush interrupts them. The first waits even with nothing to write, since the reader of
  // a pipe that we never opened would wait for ever.
  bool await_reader() {
    while (!broker_ && !writer_) {
      if (flushing_) return false;
      std::this_thread::sleep_for(kRetryInterval);
      writer_ = LineWriter::open_pipe(started_with_.location);
    }
    return true;
  }

  bool end_output() {
    if (!await_reader()) return false;
    if (writer_ && has_ended_cleanly()) writer_->commit();
    if (!broker_) return true;
    follow_liveness();
    if (!broker_->end(flush_token())) return false;
    watch_->check_at_end([output = broker_] { output->require_delivery(); });
    return true;
  }

  bool send_frame(const FrameRecord& record) {
    return send(json_line(record, json_options()),
                record.counted && !record.counted->events.empty() ? MessagePriority::event : MessagePriority::frame);
  }

  bool send_events(const FrameRecord& record) {
    if (record.counted) {
      // Every event is sent, since a flush only interrupts the waiting, and no later frame will bring them again.
      bool sent = true;
      for (const ZoneEvent& event : record.counted->events)
        sent = send(json_line(record, event, json_options()), MessagePriority::event) && sent;
      return sent;
    }
    if (record.frame == 0) {
      post_warning(self(), "content=events publishes nothing without torchzones. Put that before this element.");
    }
    return true;
  }

  bool send(std::string line, MessagePriority priority) {
    if (writer_) return writer_->write(line, flushing_);
    line.pop_back();  // A message needs no newline to end it.
    return broker_->send(std::move(line), priority, flush_token());
  }

  void set_flushing(bool flushing) {
    const std::scoped_lock lock(mutex_);
    flushing_ = flushing;
    if (flushing) {
      flush_.request_stop();
    } else if (flush_.stop_requested()) {
      flush_ = std::stop_source();
    }
  }

  std::stop_token flush_token() const {
    const std::scoped_lock lock(mutex_);
    return flush_.get_token();
  }

  std::shared_ptr<BrokerOutput> broker() const {
    const std::scoped_lock lock(mutex_);
    return broker_;
  }

  GstStructure* stats() const {
    const std::shared_ptr<BrokerOutput> output = broker();
    const DeliveryStats counts = output ? output->delivery_stats() : DeliveryStats();
    // clang-format off
    return gst_structure_new("torchpublish-stats",
        "connected", G_TYPE_BOOLEAN, counts.connected ? TRUE : FALSE,
        "queued", G_TYPE_UINT64, guint64{counts.queued},
        "spooled", G_TYPE_UINT64, guint64{counts.spooled},
        "delivered", G_TYPE_UINT64, guint64{counts.delivered},
        "lost", G_TYPE_UINT64, guint64{counts.lost},
        nullptr);
    // clang-format on
  }

  Settings<PublishSettings> settings_;
  PublishSettings started_with_;
  std::string stream_name_;
  std::uint64_t frames_ = 0;
  bool knows_if_live_ = false;
  bool is_live_ = false;
  bool has_duration_ = false;
  std::shared_ptr<LineWriter> writer_;
  std::unique_ptr<PipelineWatch> watch_;
  std::atomic<bool> has_camera_{false};
  std::atomic<bool> flushing_{false};

  mutable std::mutex mutex_;
  std::string source_name_;
  std::stop_source flush_;
  // Only start() changes it, so the streaming thread reads it without the lock. It outlasts a stop, to keep its counts.
  std::shared_ptr<BrokerOutput> broker_;
  std::unique_ptr<EventRelay> relay_;  // It comes last, since its thread uses the other members.
};

}  // namespace

constexpr ElementKind kPublishElement{
    "torchpublish",
    "GstTorchPublish",
    "Result publisher",
    "Filter/Analyzer/Video",
    "Writes each frame's results as JSON to a file or an MQTT broker, and passes the frame on",
    Publish::specs,
    make_element<Publish>};

}  // namespace gsttorch
