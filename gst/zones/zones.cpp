// torchzones
#include "engine/analytics/zones/counter.hpp"
#include "engine/analytics/zones/zone_result.hpp"
#include "engine/analytics/zones/zones_file.hpp"
#include "engine/core/error.hpp"
#include "engine/core/text.hpp"
#include "gst/base/liveness.hpp"
#include "gst/base/log.hpp"
#include "gst/base/messages.hpp"
#include "gst/base/stream_clock.hpp"
#include "gst/detect/class_query.hpp"
#include "gst/elements.hpp"
#include "gst/meta/metadata.hpp"
#include "gst/track/observed_frames.hpp"
#include "gst/zones/event_message.hpp"
#include "gst/zones/filter_check.hpp"
#include "gst/zones/stream_name_query.hpp"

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
             "The most milliseconds that an object may go unseen before it has left, or torchtrack's if longer", 1,
             kLongestMaxAgeMs, kDefaultMaxAgeMs, kWhilePlaying),
         &ZonesSettings::max_age},
    };
    return all;
  }
};

class Zones final : public FilterElement {
 public:
  using FilterElement::FilterElement;

  void start() override {
    const std::string config = settings_.snapshot().config;
    if (config.empty()) {
      throw Error(Error::Kind::bad_setting, "No zones are set. Set config= to a JSON file of polygons and lines.");
    }
    std::vector<Zone> zones = read_zones_file(config);
    ElementLog(self()).info("Read ", zones.size(), " zones from ", config);
    counter_ = ZoneCounter(std::move(zones));
    log_ = std::make_shared<EventLog>();
    clock_ = {};
    observed_ = {};
    in_stream_ = false;
    seen_settings_ = 0;
    frames_until_warning_ = kFramesWithoutIds;
    checked_zones_ = false;
    warned_of_unanswered_ = false;
  }

  bool event(GstPad* pad, EventPtr event) override {
    if (pad == sink_pad() && GST_EVENT_IS_SERIALIZED(event.get())) {
      clock_.follow(event.get());
      const GstEventType type = GST_EVENT_TYPE(event.get());
      if (type == GST_EVENT_EOS || type == GST_EVENT_SEGMENT_DONE || clock_.has_restarted()) end_stream();
    }
    return FilterElement::event(pad, std::move(event));
  }

  GstFlowReturn chain(BufferPtr buffer, const std::shared_ptr<const VideoFormat>& format) override {
    if (const auto changed = settings_.if_changed(seen_settings_)) max_age_ = max_age_seconds(changed->max_age);
    if (!checked_zones_) check_zones();
    const StreamClock::Tick tick = clock_.tick(buffer.get(), format->info);
    std::vector<ZoneEvent> departures;
    if (tick.restarted) departures = begin_stream();
    in_stream_ = true;
    follow_liveness();
    source_ = origin().is_file ? origin().place : "";
    buffer = writable(std::move(buffer));
    const Moment now{tick.seconds, stream_time(buffer.get()), unix_microseconds_of(buffer.get())};
    update_analysis(buffer.get(), format->size_of(buffer.get()), [&](FrameAnalysis& analysis) {
      count(buffer.get(), analysis, format->view_of(buffer.get()), now);
      ZoneReport report = post_report();
      report.events.insert(report.events.begin(), departures.begin(), departures.end());
      analysis.zones.push_back(std::make_shared<const ZoneResult>(ZoneResult{
          log_, log_->add_frame(std::move(report)), live_, !live_ && counter_.is_undecided(), now.unix_microseconds}));
    });
    return gst_pad_push(source_pad(), buffer.release());
  }

 private:
  static constexpr int kFramesWithoutIds = 10;

  PropertyStore& properties() override { return settings_; }

  void end_stream() {
    if (!std::exchange(in_stream_, false)) return;
    ElementLog(self()).info("The stream has ended, so pending crossings are decided");
    counter_.finish();
    log_->add_ending(post_report());
  }

  // The objects that were in view at the end of the last stream leave only now, so that its last line has them.
  std::vector<ZoneEvent> begin_stream() {
    end_stream();
    counter_.leave_all();
    knows_if_live_ = false;
    return post_report().events;
  }

  // A source may not be able to say at first.
  void follow_liveness() {
    if (knows_if_live_) return;
    const std::optional<bool> live = query_liveness(sink_pad());
    knows_if_live_ = live.has_value();
    live_ = live.value_or(false);
  }

  void count(GstBuffer* buffer, const FrameAnalysis& analysis, const View& view, const Moment& now) {
    watch_for_tracker(analysis);
    const std::optional<TrackerState>& tracker = analysis.tracker;
    const bool observed = tracker ? tracker->observed : observed_.was_observed(buffer, analysis);
    ElementLog(self()).trace("Frame at ", now.seconds, " s: ", analysis.objects.size(), " objects",
                             observed ? "" : ", not counted since no model saw it");
    if (!observed) return;
    // An object that may yet come back under its id has not left.
    counter_.set_max_age(tracker ? std::max(max_age_, tracker->max_age_seconds) : max_age_);
    counter_.update(now, analysis.objects, view,
                    tracker ? std::span(tracker->overlooked) : std::span<const std::uint64_t>());
  }

  // A live frame is as old as its timestamp says. For any other, the clock can only tell when it was analysed.
  std::int64_t unix_microseconds_of(GstBuffer* buffer) const {
    const GstClockTime taken = live_ ? clock_.running_time(buffer) : GST_CLOCK_TIME_NONE;
    const GstClockTime now = live_ ? gst_element_get_current_running_time(self()) : GST_CLOCK_TIME_NONE;
    const GstClockTime age = GST_CLOCK_TIME_IS_VALID(now) && now > taken ? now - taken : 0;
    return g_get_real_time() - static_cast<std::int64_t>(age / GST_USECOND);
  }

  void watch_for_tracker(const FrameAnalysis& analysis) {
    if (frames_until_warning_ == 0 || analysis.objects.empty()) return;
    const auto has_id = [](const Detection& object) { return object.track_id().has_value(); };
    if (analysis.tracker || std::ranges::any_of(analysis.objects, has_id)) {
      frames_until_warning_ = 0;
    } else if (--frames_until_warning_ == 0) {
      post_warning(self(), "The objects have no track ids, so nothing is counted. Put torchtrack before torchzones.");
    }
  }

  // A class is only worth a warning, since another vendor's detector may add classes that we cannot ask about.
  void check_zones() {
    const std::vector<Vocabulary> detectors = query_classes(sink_pad());
    const std::vector<AttributeOffer> offers = query_attributes(sink_pad());
    for (const ZoneState& state : counter_.report().zones) {
      check_filters(*state.zone, offers, detectors.empty());
      try {
        state.zone->classes.require_among(detectors);
      } catch (const Error& error) {
        post_warning(self(),
                     concat("The zone \"", state.zone->name, "\" counts a class that will not come. ", error.what()));
      }
    }
    checked_zones_ = true;
  }

  void watch_for_unanswered() {
    if (counter_.unanswered() == 0 || std::exchange(warned_of_unanswered_, true)) return;
    post_warning(self(),
                 "An object has passed a zone that filters on an attribute, and was not counted, because no classifier "
                 "gave it that attribute. If this is common, check the classifier's within= and its load, or give "
                 "the zone \"classes\".");
  }

  // Takes the counter's report, and posts its events on the bus.
  ZoneReport post_report() {
    watch_for_unanswered();
    ZoneReport report = counter_.report();
    if (report.events.empty()) return report;
    const TextPtr own_name(gst_element_get_name(self()));
    const std::string stream =
        query_stream_name(source_pad()).value_or(origin().name.empty() ? own_name.get() : origin().name);
    for (ZoneEvent& event : report.events) {
      event.source = source_;
      ElementLog(self()).debug(event.type(), " event in zone \"", event.zone->name, "\": ", event.label, " #",
                               event.track_id, " goes ", event.direction(), "; totals are ", event.totals.in,
                               " in and ", event.totals.out, " out");
      gst_element_post_message(self(), gst_message_new_element(GST_OBJECT(self()), describe_event(event, stream)));
    }
    return report;
  }

  Settings<ZonesSettings> settings_;
  std::uint64_t seen_settings_ = 0;
  StreamClock clock_;
  ObservedFrames observed_;
  ZoneCounter counter_;
  std::shared_ptr<EventLog> log_;
  double max_age_ = 0;
  std::string source_;  // Of the last frame.
  bool knows_if_live_ = false;
  bool live_ = false;
  bool in_stream_ = false;
  int frames_until_warning_ = 0;
  bool checked_zones_ = false;
  bool warned_of_unanswered_ = false;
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
