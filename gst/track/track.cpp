// torchtrack
#include "engine/analytics/tracking/tracker.hpp"
#include "gst/base/log.hpp"
#include "gst/base/redaction_query.hpp"
#include "gst/base/stream_clock.hpp"
#include "gst/elements.hpp"
#include "gst/meta/metadata.hpp"
#include "gst/track/observed_frames.hpp"

namespace gsttorch {
namespace {

constexpr int kDefaultReidAgeMs = 10000;

struct TrackSettings {
  int max_age = 0;
  int reid_age = 0;

  static const std::vector<Property<TrackSettings>>& properties() {
    static const std::vector<Property<TrackSettings>> all{
        {g_param_spec_int("max-age", "Maximum age",
                          "The most milliseconds that an object may go unseen and keep its id", 1, kLongestMaxAgeMs,
                          kDefaultMaxAgeMs, kWhilePlaying),
         &TrackSettings::max_age},
        {g_param_spec_int("reid-age", "Re-identification age",
                          "The most milliseconds that an object may go unseen and get its id back by its embedding, or "
                          "max-age if longer",
                          0, kLongestMaxAgeMs, kDefaultReidAgeMs, kWhilePlaying),
         &TrackSettings::reid_age},
    };
    return all;
  }
};

class Track final : public FilterElement {
 public:
  using FilterElement::FilterElement;

  void start() override {
    tracker_ = {};
    last_id_ = 0;
    clock_ = {};
    observed_ = {};
    seen_settings_ = 0;
  }

  bool event(GstPad* pad, EventPtr event) override {
    if (pad == sink_pad() && GST_EVENT_IS_SERIALIZED(event.get())) clock_.follow(event.get());
    return FilterElement::event(pad, std::move(event));
  }

  bool query(GstPad* pad, GstQuery* query) override {
    answer_as_tracker(query);
    return FilterElement::query(pad, query);
  }

  GstFlowReturn chain(BufferPtr buffer, const std::shared_ptr<const VideoFormat>& format) override {
    if (const auto changed = settings_.if_changed(seen_settings_)) {
      max_age_ = max_age_seconds(changed->max_age);
      tracker_.set_reid_age(max_age_seconds(changed->reid_age));
      ElementLog(self()).info("A track keeps its id for ", changed->max_age, " ms without a detection");
    }
    tracker_.set_max_age(max_age_);
    tracker_.set_transposed(format->orientation.transpose);
    const StreamClock::Tick tick = clock_.tick(buffer.get(), format->info);
    if (tick.restarted) {
      ElementLog(self()).info("A stream or segment begins, which ends ", tracker_.track_count(), " tracks");
      tracker_.reset();
    }
    buffer = writable(std::move(buffer));
    update_analysis(buffer.get(), format->size_of(buffer.get()), [&](FrameAnalysis& analysis) {
      track(buffer.get(), {tick.seconds, GST_BUFFER_PTS(buffer.get())}, analysis);
    });
    return gst_pad_push(source_pad(), buffer.release());
  }

 private:
  PropertyStore& properties() override { return settings_; }

  void track(GstBuffer* buffer, FrameTime time, FrameAnalysis& analysis) {
    const bool observed = observed_.was_observed(buffer, analysis);
    analysis.tracker = {max_age_, observed};
    if (analysis.source == ObjectSource::inferred) {
      const bool was_panning = tracker_.is_panning();
      tracker_.update(time, analysis.frame, analysis.objects, analysis.coverage);
      analysis.tracker->overlooked = tracker_.overlooked_paths();
      for (Detection& object : tracker_.predict_overlooked(analysis.next_id)) analysis.add(std::move(object));
      if (tracker_.is_panning() != was_panning) {
        ElementLog(self()).debug(was_panning ? "The camera is steady again at " : "The camera pans at ", time.seconds,
                                 " s");
      }
      log_new_ids(analysis.objects);
    } else if (analysis.source == ObjectSource::none && !is_gap(buffer)) {
      if (observed) tracker_.pass(time);
      if (std::optional<std::vector<Detection>> predicted = tracker_.predict(time, analysis.frame, analysis.next_id)) {
        analysis.source = ObjectSource::predicted;
        for (Detection& object : *predicted) analysis.add(std::move(object));
      }
    }
    ElementLog(self()).trace("Frame at ", time.seconds, " s: ", analysis.objects.size(),
                             analysis.source == ObjectSource::inferred ? " detected" : " predicted", " objects, ",
                             tracker_.track_count(), " tracks");
  }

  // The tracker gives ids in rising order.
  void log_new_ids(const std::vector<Detection>& objects) {
    const std::uint64_t known = last_id_;
    for (const Detection& object : objects) {
      const std::uint64_t id = object.track_id().value_or(0);
      if (id <= known) continue;
      last_id_ = std::max(last_id_, id);
      ElementLog(self()).debug("Track ", id, " is confirmed: ", object.label, " at ", object.box.left, ',',
                               object.box.top);
    }
  }

  Settings<TrackSettings> settings_;
  std::uint64_t seen_settings_ = 0;
  StreamClock clock_;
  ObservedFrames observed_;
  double max_age_ = 0;
  Tracker tracker_;
  std::uint64_t last_id_ = 0;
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
