#include "apps/redact/job.hpp"

#include <gst/analytics/analytics.h>

#include <utility>

#include "apps/common/console.hpp"
#include "apps/redact/ledger.hpp"
#include "engine/core/text.hpp"
#include "gst/detect/truncation_meta.hpp"

namespace gsttorch::app {
namespace {

// An object that a later model should have searched, and has not, is hidden whole.
void read_unsearched(GstBuffer* buffer, ExaminedFrame& frame) {
  gpointer state = nullptr;
  while (GstMeta* meta = gst_buffer_iterate_meta_filtered(buffer, &state, GST_VIDEO_REGION_OF_INTEREST_META_API_TYPE)) {
    auto* region = reinterpret_cast<GstVideoRegionOfInterestMeta*>(meta);
    const GstStructure* fields = gst_video_region_of_interest_meta_get_param(region, "detection");
    if (fields == nullptr || gst_structure_has_field(fields, "skipped") == FALSE) continue;
    const auto pixels = [](guint value) { return static_cast<float>(value); };
    frame.objects.push_back(
        {Box::from_xywh(pixels(region->x), pixels(region->y), pixels(region->w), pixels(region->h)), 1});
  }
}

void read_sightings(GstBuffer* buffer, const HiddenClasses& hidden, ExaminedFrame& frame) {
  GstAnalyticsRelationMeta* relations = gst_buffer_get_analytics_relation_meta(buffer);
  if (relations == nullptr) return;
  frame.state = is_marked_truncated(buffer) ? ExaminedFrame::State::truncated : ExaminedFrame::State::inferred;
  gpointer state = nullptr;
  GstAnalyticsODMtd entry{};
  while (gst_analytics_relation_meta_iterate(relations, &state, gst_analytics_od_mtd_get_mtd_type(), &entry) != FALSE) {
    const char* label = g_quark_to_string(gst_analytics_od_mtd_get_obj_type(&entry));
    if (label != nullptr && !hidden.includes(label)) continue;
    Rect box;
    float confidence = 0;
    gst_analytics_od_mtd_get_location(&entry, &box.x, &box.y, &box.width, &box.height, &confidence);
    frame.objects.push_back({box_around(box), confidence});
  }
  read_unsearched(buffer, frame);
}

}  // namespace

RedactJob::RedactJob(const Shared& shared, Input input, const std::filesystem::path& output,
                     std::function<void(const Tally&, const Outcome&)> on_written)
    : shared_(shared),
      input_(std::move(input)),
      version_(version_of(input_.location)),
      on_written_(std::move(on_written)),
      planner_(shared.options.rules),
      writer_(make_media_writer({.output = output, .input = input_.location})),
      hiding_(input_.location, shared.options, shared.hidden.list(), *writer_) {}

void RedactJob::build(Pipeline& pipeline, GstElement* source) {
  GstElement* last = source;
  const auto append = [&](ElementPtr element) {
    GstElement* added = pipeline.add(std::move(element));
    Pipeline::link({std::exchange(last, added), added});
  };
  append(make_decoded_filter());
  for (const Model& model : shared_.models.models()) append(model.make_element());
  append(make_frame_sink([this](const VideoFrame& frame) { examine(frame); }));
}

void RedactJob::handle_message(GstMessage* message) {
  if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_WARNING) shared_.models.report_warning(message);
}

void RedactJob::examine(const VideoFrame& frame) {
  // The timestamps of torchfilesrc always rise, even where two recordings were joined.
  ExaminedFrame examined{.seconds = static_cast<double>(GST_BUFFER_PTS(frame.buffer)) / GST_SECOND};
  read_sightings(frame.buffer, shared_.hidden, examined);
  {
    const FramePixels pixels(frame);
    examined.size = pixels.size();
    waiting_.push_back({pixels.mark()});
    const Thumbnail thumbnail = pixels.thumbnail();
    if (last_thumbnail_) examined.camera = camera_step(*last_thumbnail_, thumbnail);
    last_thumbnail_ = thumbnail;
  }
  if (shared_.options.rules.outlines && examined.state == ExaminedFrame::State::inferred) {
    waiting_.back().results = metas_of(frame.buffer);
  }
  planner_.add(examined);
  pass_on_masks();
}

void RedactJob::pass_on_masks() {
  while (std::optional<FrameMasks> masks = planner_.take()) {
    waiting_.front().masks = std::move(*masks);
    hiding_.add(std::move(waiting_.front()));
    waiting_.pop_front();
  }
}

void RedactJob::finish(const Outcome& outcome) {
  if (outcome.state == Outcome::State::damaged && !shared_.options.keep_damaged) {
    throw Error(Error::Kind::bad_file, concat(outcome.problem, " Pass --keep-damaged to redact what can be read."));
  }
  if (outcome.state != Outcome::State::done && outcome.state != Outcome::State::damaged) return;
  planner_.finish();
  pass_on_masks();
  const std::optional<Tally> tally = hiding_.finish(outcome.state == Outcome::State::damaged);
  if (!tally) return;
  if (version_of(input_.location) != version_) {
    throw Error(Error::Kind::bad_file,
                "It changed while it was read. Run the command again once the file is complete.");
  }
  for (const std::string& warning : writer_->finish()) warn(concat(input_.shown, ": ", warning));
  on_written_(*tally, outcome);
}

}  // namespace gsttorch::app
