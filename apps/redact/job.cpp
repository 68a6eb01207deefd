#include "apps/redact/job.hpp"

#include <utility>

#include "apps/common/console.hpp"
#include "apps/redact/hidden_objects.hpp"
#include "apps/redact/ledger.hpp"
#include "engine/core/text.hpp"
#include "engine/render/redaction/box_motion.hpp"
#include "gst/base/redaction_query.hpp"

namespace gsttorch::app {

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
  // A box that the merging of tiles takes for a fragment may be someone behind.
  const auto answer = [](GstPad* /*pad*/, GstPadProbeInfo* info, gpointer /*data*/) {
    answer_as_hiding_application(GST_PAD_PROBE_INFO_QUERY(info));
    return GST_PAD_PROBE_OK;
  };
  const ObjectPtr<GstPad> pad(gst_element_get_static_pad(last, "sink"));
  gst_pad_add_probe(pad.get(), GST_PAD_PROBE_TYPE_QUERY_DOWNSTREAM, answer, nullptr, nullptr);
}

void RedactJob::handle_message(GstMessage* message) {
  if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_WARNING) shared_.models.report_warning(message);
}

void RedactJob::examine(const VideoFrame& frame) {
  const MaskRules& rules = shared_.options.rules;
  const HiddenObjects objects = read_hidden_objects(frame.buffer, shared_.hidden, rules.margin);
  // The timestamps of torchfilesrc always rise, even where two recordings were joined.
  ExaminedFrame examined{.seconds = static_cast<double>(GST_BUFFER_PTS(frame.buffer)) / GST_SECOND,
                         .state = objects.state,
                         .objects = objects.outlined};
  examined.objects.insert(examined.objects.end(), objects.boxed.begin(), objects.boxed.end());
  {
    const FramePixels pixels(frame);
    examined.size = pixels.size();
    waiting_.push_back({pixels.mark()});
    const Thumbnail thumbnail = pixels.thumbnail();
    if (last_thumbnail_) examined.camera = camera_step(*last_thumbnail_, thumbnail);
    last_thumbnail_ = thumbnail;
  }
  if (rules.outlines && examined.state == ExaminedFrame::State::inferred) {
    waiting_.back().results = metas_of(frame.buffer);
    // The planner leaves a frame's own objects to us, and some may have no outline.
    for (const Sighting& object : objects.boxed) {
      const Box area = overlap_of(box_motion::padded(object.box, rules.padding), whole_box(examined.size));
      if (area.area() > 0) waiting_.back().masks.areas.push_back(area);
    }
  }
  planner_.add(examined);
  pass_on_masks();
}

void RedactJob::pass_on_masks() {
  while (std::optional<FrameMasks> masks = planner_.take()) {
    const std::vector<Box>& boxed = waiting_.front().masks.areas;
    masks->areas.insert(masks->areas.end(), boxed.begin(), boxed.end());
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
