// torchtrack
#include "engine/analytics/tracking/tracker.hpp"
#include "gst/base/redaction_query.hpp"
#include "gst/base/stream_clock.hpp"
#include "gst/elements.hpp"
#include "gst/meta/metadata.hpp"
#include "gst/meta/private_meta.hpp"
#include "gst/track/looks.hpp"
#include "gst/track/track_notes.hpp"

namespace gsttorch {
namespace {

struct TrackSettings {
  int max_age = 0;

  static const std::vector<Property<TrackSettings>>& properties() {
    static const std::vector<Property<TrackSettings>> all{
        {g_param_spec_int("max-age", "Maximum age",
                          "The most milliseconds that an object may go unseen and keep its id", 1, kLongestMaxAgeMs,
                          kDefaultMaxAgeMs, kWhilePlaying),
         &TrackSettings::max_age},
    };
    return all;
  }
};

class Track final : public Element {
 public:
  using Element::Element;

  void start() override {
    tracker_ = {};
    clock_ = {};
    looks_ = {};
    seen_settings_ = 0;
  }

  bool event(GstPad* pad, EventPtr event) override {
    if (pad == sink_pad() && GST_EVENT_IS_SERIALIZED(event.get())) clock_.follow(event.get());
    return Element::event(pad, std::move(event));
  }

  bool query(GstPad* pad, GstQuery* query) override {
    answer_as_tracker(query);
    return Element::query(pad, query);
  }

  GstFlowReturn chain(BufferPtr buffer, const std::shared_ptr<const VideoFormat>& format) override {
    if (const auto changed = settings_.if_changed(seen_settings_)) max_age_ = max_age_seconds(changed->max_age);
    tracker_.set_max_age(max_age_);
    const StreamClock::Tick tick = clock_.tick(buffer.get(), format->info);
    if (tick.restarted) tracker_.reset();
    const FrameTime time{tick.seconds, GST_BUFFER_PTS(buffer.get())};
    const Size size = format->size_of(buffer.get());
    buffer = writable(std::move(buffer));

    const FrameObjects given = read_objects(buffer.get(), size);
    const bool looked = looks_.was_looked_at(sink_pad(), buffer.get(), given);
    std::vector<Detection> with_trails;
    if (given.analysis == Analysis::inferred) {
      with_trails = given.objects;
      tracker_.update(time, size, with_trails);
      attach_tracks(buffer.get(), given, with_trails, size);
      std::erase_if(with_trails, [](const Detection& object) { return !object.track || object.track->trail.empty(); });
    } else if (given.analysis == Analysis::none && !is_gap(buffer.get())) {
      if (looked) tracker_.pass(time);
      if (const auto expected = tracker_.predict(time, size)) attach_tracks(buffer.get(), given, *expected, size);
    }
    PrivateMeta<TrackNotes>::add(buffer.get(), {max_age_, looked, size, std::move(with_trails)});
    return gst_pad_push(source_pad(), buffer.release());
  }

 private:
  PropertyStore& properties() override { return settings_; }

  Settings<TrackSettings> settings_;
  std::uint64_t seen_settings_ = 0;
  StreamClock clock_;
  Looks looks_;
  double max_age_ = 0;
  Tracker tracker_;
};

}  // namespace

constexpr ElementKind kTrackElement{
    "torchtrack",
    "GstTorchTrack",
    "Object tracker",
    "Filter/Analyzer/Video",
    "Gives objects lasting ids, and predicts their boxes on frames that were not inferred",
    Settings<TrackSettings>::specs,
    make_element<Track>};

}  // namespace gsttorch
