// torchzones
#include "engine/error.hpp"
#include "engine/text.hpp"
#include "engine/zones/counter.hpp"
#include "engine/zones/zones_file.hpp"
#include "gst/common/messages.hpp"
#include "gst/common/metadata.hpp"
#include "gst/common/results.hpp"
#include "gst/common/stream_clock.hpp"
#include "gst/detect/class_query.hpp"
#include "gst/elements.hpp"

namespace gsttorch {
namespace {

struct ZonesSettings {
  std::string config;
  int max_age = 0;

  static const std::vector<Property<ZonesSettings>>& properties() {
    static const std::vector<Property<ZonesSettings>> all{
        {g_param_spec_string("config", "Zones file", "A JSON file of the polygons and lines to count at", nullptr,
                             kBeforeStart),
         &ZonesSettings::config},
        {g_param_spec_int(
             "max-age", "Maximum age",
             "The most milliseconds that an object may go unseen before it has left; at least the tracker's", 1,
             kLongestMaxAgeMs, kDefaultMaxAgeMs, kWhilePlaying),
         &ZonesSettings::max_age},
    };
    return all;
  }
};

// The fields of the event's JSON, but for the frame's number, which only torchpublish counts.
GstStructure* describe(const ZoneEvent& event, const std::string& stream, GstClockTime pts) {
  const TextPtr label(g_utf8_make_valid(event.label.c_str(), -1));
  // clang-format off
  GstStructure* fields = gst_structure_new("torchzones-event",
      "id", G_TYPE_STRING, event.id.c_str(),
      "stream", G_TYPE_STRING, stream.c_str(),
      "time", G_TYPE_STRING, event.time.c_str(),
      "pts", G_TYPE_UINT64, guint64{pts},
      "type", G_TYPE_STRING, event.type(),
      "zone", G_TYPE_STRING, event.zone->name.c_str(),
      "direction", G_TYPE_STRING, event.direction(),
      "track-id", G_TYPE_UINT64, guint64{event.track_id},
      "label", G_TYPE_STRING, label.get(),
      "class-id", G_TYPE_INT, event.class_id.value_or(-1),
      "in", G_TYPE_UINT64, guint64{event.totals.in},
      "out", G_TYPE_UINT64, guint64{event.totals.out},
      nullptr);
  // clang-format on
  if (!event.zone->is_line()) {
    gst_structure_set(fields, "occupancy", G_TYPE_UINT64, guint64{event.totals.occupancy()}, nullptr);
  }
  if (event.dwell_seconds) gst_structure_set(fields, "dwell-seconds", G_TYPE_DOUBLE, *event.dwell_seconds, nullptr);
  return fields;
}

class Zones final : public Element {
 public:
  using Element::Element;

  void start() override {
    const std::string config = settings_.snapshot().config;
    if (config.empty()) {
      throw Error(Error::Kind::bad_setting, "No zones are set. Set config= to a JSON file of polygons and lines.");
    }
    counter_ = ZoneCounter(read_zones_file(config));
    clock_ = {};
    seen_settings_ = 0;
    frames_until_warning_ = kFramesWithoutIds;
    checked_classes_ = false;
  }

  bool event(GstPad* pad, EventPtr event) override {
    if (pad == sink_pad() && GST_EVENT_IS_SERIALIZED(event.get())) clock_.follow(event.get());
    return Element::event(pad, std::move(event));
  }

  GstFlowReturn chain(BufferPtr buffer, const std::shared_ptr<const VideoFormat>& format) override {
    if (const auto changed = settings_.if_changed(seen_settings_))
      counter_.set_max_age(max_age_seconds(changed->max_age));
    const StreamClock::Tick tick = clock_.tick(buffer.get(), format->info);
    if (tick.restarted) counter_.lose_all();
    const FrameObjects found = read_objects(buffer.get(), format->size_of(buffer.get()));
    watch_for_tracker(found);

    ZoneReport report = counter_.update(tick.seconds, found.objects, format->view_of(buffer.get()));
    if (!std::exchange(checked_classes_, true)) check_classes(report.zones);
    post(report.events, stream_time(buffer.get()).value_or(GST_CLOCK_TIME_NONE));
    buffer = writable(std::move(buffer));
    attach_zone_report(buffer.get(), std::move(report));
    return gst_pad_push(source_pad(), buffer.release());
  }

 private:
  static constexpr int kFramesWithoutIds = 10;

  PropertyStore& properties() override { return settings_; }

  void watch_for_tracker(const FrameObjects& found) {
    if (frames_until_warning_ == 0 || found.objects.empty()) return;
    const auto has_id = [](const Detection& object) { return object.track_id.has_value(); };
    if (found.tracked || std::ranges::any_of(found.objects, has_id)) {
      frames_until_warning_ = 0;
    } else if (--frames_until_warning_ == 0) {
      post_warning(self(), "The objects have no track ids, so nothing is counted. Put torchtrack before torchzones.");
    }
  }

  // Only a warning, since another vendor's detector may add classes that we cannot ask about.
  void check_classes(const std::vector<ZoneState>& zones) const {
    const std::vector<Vocabulary> detectors = query_classes(sink_pad());
    for (const ZoneState& state : zones) {
      try {
        state.zone->classes.require_among(detectors);
      } catch (const Error& error) {
        post_warning(self(),
                     concat("The zone \"", state.zone->name, "\" counts a class that will not come. ", error.what()));
      }
    }
  }

  void post(const std::vector<ZoneEvent>& events, GstClockTime pts) const {
    if (events.empty()) return;
    const TextPtr own_name(gst_element_get_name(self()));
    const std::string stream = query_stream_name(source_pad()).value_or(own_name.get());
    for (const ZoneEvent& event : events) {
      gst_element_post_message(self(), gst_message_new_element(GST_OBJECT(self()), describe(event, stream, pts)));
    }
  }

  Settings<ZonesSettings> settings_;
  std::uint64_t seen_settings_ = 0;
  StreamClock clock_;
  ZoneCounter counter_;
  int frames_until_warning_ = 0;
  bool checked_classes_ = false;
};

}  // namespace

constexpr ElementKind kZonesElement{"torchzones",
                                    "GstTorchZones",
                                    "Zone counter",
                                    "Filter/Analyzer/Video",
                                    "Counts tracked objects in polygons and across lines",
                                    Settings<ZonesSettings>::specs,
                                    make_element<Zones>};

}  // namespace gsttorch
