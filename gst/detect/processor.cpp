#include "gst/detect/processor.hpp"

#include <algorithm>
#include <any>
#include <tuple>
#include <utility>

#include "engine/core/error.hpp"
#include "engine/core/text.hpp"
#include "gst/base/log.hpp"
#include "gst/base/messages.hpp"
#include "gst/detect/truncation_meta.hpp"
#include "gst/meta/metadata.hpp"

namespace gsttorch {

DetectProcessor::DetectProcessor(const FilterElement& element, const Settings<DetectSettings>& settings)
    : element_(element),
      settings_(settings),
      within_guard_(element),
      current_(settings.snapshot()),
      classes_(current_.classes),
      region_(current_.region),
      applied_(current_),
      rules_(std::make_shared<const RegionRules>(current_.region_rules(region_, ClassChoice(current_.within)))),
      painter_(element.self()) {}

void DetectProcessor::begin_frame(Stream& stream, const ArrivingFrame& frame) {
  if (std::optional<DetectSettings> changed = settings_.if_changed(seen_settings_)) {
    apply(std::move(*changed), stream, false);
  }
  poll_redaction(stream);
  input_ = stream.model().network->input_size();
  if (frame.restarted) planner_.restart();
  if (!is_gap(frame.buffer)) {
    if (has_new_settings_ || rules_->crops || within_guard_.awaits_results()) {
      earlier_ = read_analysis(frame.buffer, frame.format->size_of(frame.buffer));
      within_guard_.follow(current_.within, earlier_);
    }
    if (std::exchange(has_new_settings_, false)) apply_regions(frame.format->view_of(frame.buffer));
  }
  frame_ = {.vocabulary = stream.vocabulary(),
            .max_detections = current_.max_detections,
            .keeps_surplus = redaction_.surplus,
            .reports_fragments = redaction_.fragments};
}

void DetectProcessor::model_changed(LoadedModel& model) {
  classes_ = std::any_cast<const DetectOptions&>(model.spec.options).classes;
  apply(settings_.snapshot(), model.stream, true);
}

void DetectProcessor::configure(Stream& stream, const ClassChoice& classes) const {
  stream.configure(current_.options(classes, redaction_.surplus));
}

// A threshold that the model cannot honour is an error. Classes that it does not know are only a warning.
void DetectProcessor::apply(DetectSettings settings, Stream& stream, bool is_new_model) {
  const DetectSettings before = std::exchange(current_, std::move(settings));
  configure(stream, classes_);
  has_new_settings_ = true;
  if (is_new_model || current_.classes != before.classes) {
    try {
      ClassChoice chosen(current_.classes);
      configure(stream, chosen);
      classes_ = std::move(chosen);
    } catch (const Error& error) {
      // Classes that were set along with another model take effect when that model has loaded.
      if (current_.model == before.model) {
        post_warning(element_.self(), concat(error.what(), " The classes stay as they were."));
      }
    }
  }
  ElementLog(element_.self())
      .debug("threshold=", current_.threshold ? concat(*current_.threshold) : "default",
             " iou-threshold=", current_.iou_threshold ? concat(*current_.iou_threshold) : "default",
             " max-detections=", current_.max_detections,
             " classes=", current_.classes.empty() ? "all" : current_.classes);
}

// A mistake that is made while playing does not stop the stream.
void DetectProcessor::apply_regions(const View& picture) {
  const DetectSettings before = std::exchange(applied_, current_);
  const bool is_playing = std::exchange(has_begun_, true);
  try {
    if (current_.region != before.region) region_ = Region(current_.region);
  } catch (const Error& error) {
    post_warning(element_.self(), concat(error.what(), " The region stays as it was."));
  }
  RegionRules rules = current_.region_rules(region_, within_guard_.choice());
  try {
    if (is_playing && rules.tiles) tiles_of(rules.region.part_of(picture), input_, rules.tile_overlap);
  } catch (const Error& error) {
    const auto tiling = [](const auto& each) { return std::tie(each.tiles, each.tile_overlap, each.region); };
    if (tiling(current_) != tiling(before))
      post_warning(element_.self(), concat(error.what(), " The tiles and the region stay as they were."));
    std::tie(rules.tiles, rules.tile_overlap, rules.region) = tiling(*rules_);
  }
  rules_ = std::make_shared<const RegionRules>(std::move(rules));
}

// A redacting element may be linked or switched on at any time. Until the next query finds it, that element hides
// the whole of each frame whose results are incomplete.
void DetectProcessor::poll_redaction(Stream& stream) {
  constexpr int kFramesBetweenQueries = 32;
  if (frames_until_redaction_query_-- > 0) return;
  frames_until_redaction_query_ = kFramesBetweenQueries;
  const RedactionNeeds before = std::exchange(redaction_, query_redaction(element_.source_pad()));
  if (redaction_.surplus != before.surplus) configure(stream, classes_);
  if (redaction_.fragments && !before.fragments) {
    ElementLog(element_.self()).info("The application redacts objects, so the fragments in tiles are reported too");
  }
  if (redaction_.surplus && (!before.surplus || redaction_.wait != before.wait)) {
    ElementLog(element_.self())
        .info("Downstream redacts objects. Skipped frames wait up to ", redaction_.wait.count(),
              " ms for the next inferred one");
  }
}

Clock::duration DetectProcessor::planned_hold(const GstVideoInfo& info) const {
  if (info.fps_n <= 0 || rules_->crops) return {};
  const double seconds = (current_.inference_interval - 1.0) * info.fps_d / info.fps_n;
  const auto wait = std::min<std::chrono::duration<double>>(std::chrono::duration<double>(seconds), redaction_.wait);
  return std::chrono::duration_cast<Clock::duration>(wait);
}

bool DetectProcessor::can_infer(GstBuffer* /*buffer*/, const VideoFormat& /*format*/) {
  if (!rules_->crops) return true;
  within_guard_.check(earlier_);
  return earlier_.source != ObjectSource::none;
}

std::span<const View> DetectProcessor::regions(GstBuffer* buffer, const VideoFormat& format) {
  frame_.area = rules_->region.part_of(format.view_of(buffer));
  frame_.plan = planner_.plan(frame_.area, earlier_.objects, *rules_, input_);
  if (frame_.plan.is_capped && !std::exchange(warned_of_crops_, true)) {
    post_warning(element_.self(),
                 "A frame has more objects than max-crops, so they take turns, and the others are marked as skipped. "
                 "Raise max-crops to look within all of them.");
  }
  return frame_.plan.views;
}

Completion DetectProcessor::completion() {
  return [this, submitted = std::move(frame_),
          options = FrameOptions{current_.overlay, redaction_.wait, rules_}](FinishedFrame frame) mutable {
    if (frame.result != nullptr) planner_.note_progress(submitted.plan, frame.result->inferred());
    if (!options.rules->crops) return annotate(std::move(frame), submitted, options);
    if (frame.result == nullptr && !is_gap(frame.buffer.get()))
      submitted.area = options.rules->region.part_of(frame.format->view_of(frame.buffer.get()));
    return annotate_within(std::move(frame), submitted, options);
  };
}

OutputItems DetectProcessor::annotate(FinishedFrame frame, const DetectorFrame& submitted,
                                      const FrameOptions& options) {
  const VideoFormat& format = *frame.format;
  BufferPtr buffer = std::move(frame.buffer);
  std::shared_ptr<const FrameAnalysis> analysis;
  if (frame.result != nullptr && frame.result->inferred() > 0) {
    analysis = std::make_shared<const FrameAnalysis>(merge_frame(submitted, std::move(frame.result->regions)));
    // With tiles, an unreported object may also be a mere fragment.
    const bool has_surplus =
        !analysis->unreported.empty() &&
        (submitted.plan.views.size() == 1 || std::ssize(analysis->objects) == submitted.max_detections);
    if (analysis->is_truncated() || has_surplus) {
      note_cap(buffer.get());
    } else if (frame.result->expired) {
      mark_truncated(buffer.get());
    }
    attach_detections(buffer.get(), *analysis, format.size_of(buffer.get()));
  }
  if (options.overlay) buffer = painter_.paint(std::move(buffer), format, ClassChoice());
  const Lookahead::Rules rules{options.redaction_wait, frame.live, submitted.vocabulary};
  return analysis ? lookahead_.inferred(std::move(buffer), format, std::move(analysis), rules)
                  : lookahead_.skipped(std::move(buffer), format, rules);
}

// A skipped frame need not wait for the next one, since its parents tell where the children can be.
OutputItems DetectProcessor::annotate_within(FinishedFrame frame, const DetectorFrame& submitted,
                                             const FrameOptions& options) {
  BufferPtr buffer = std::move(frame.buffer);
  if (const std::optional<CropPlanner::Rules>& crops = options.rules->crops; crops && !is_gap(buffer.get())) {
    std::vector<FrameAnalysis> results;
    if (frame.result != nullptr) results = std::move(frame.result->regions);
    bool lists_all = true;
    update_analysis(buffer.get(), frame.format->size_of(buffer.get()), [&](FrameAnalysis& analysis) {
      lists_all = add_children(analysis, submitted, *crops, std::move(results));
    });
    if (!lists_all) note_cap(buffer.get());
  }
  if (options.overlay) buffer = painter_.paint(std::move(buffer), *frame.format, ClassChoice());
  OutputItems ready = lookahead_.flush();
  ready.emplace_back(std::move(buffer));
  return ready;
}

void DetectProcessor::note_cap(GstBuffer* buffer) {
  mark_truncated(buffer);
  if (std::exchange(warned_of_cap_, true)) return;
  post_warning(element_.self(),
               "A frame has more objects than max-detections or the model's own limit, so the least sure are not "
               "reported. Raise that limit or threshold, or set classes.");
}

OutputItems DetectProcessor::pass_event(EventPtr event) {
  within_guard_.note_event(event.get());
  if (GST_EVENT_TYPE(event.get()) == GST_EVENT_STREAM_START) painter_.forget();
  return lookahead_.event(std::move(event));
}

void DetectProcessor::drop_held() {
  lookahead_ = {};
  painter_.forget();
}

OutputItems DetectProcessor::release_held() {
  OutputItems ready = lookahead_.idle();
  if (lookahead_.blocks_upstream() && !std::exchange(warned_of_queues_, true)) {
    post_warning(
        element_.self(),
        "Skipped frames are hidden whole, because the stream stops while they wait for the next inferred one. "
        "Give each other branch more room, as with queue max-size-time=0 max-size-buffers=0 max-size-bytes=0.");
  }
  return ready;
}

}  // namespace gsttorch
