#include "apps/detect/job.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <deque>
#include <filesystem>
#include <mutex>
#include <optional>
#include <string_view>
#include <system_error>
#include <utility>

#include "apps/common/console.hpp"
#include "apps/media/media_writer.hpp"
#include "apps/media/partial_file.hpp"
#include "engine/core/text.hpp"
#include "engine/core/utf8.hpp"

namespace gsttorch::app {
namespace {

// Each line is written at once, so a camera's file can be followed, and outlasts a kill. It is made for the first line.
class LinesFile {
 public:
  explicit LinesFile(std::filesystem::path path) : path_(std::move(path)) {}

  void write(std::string_view line) {
    if (!file_) {
      std::error_code ignored;
      std::filesystem::create_directories(path_.parent_path(), ignored);
      file_ = FileDescriptor(open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0666));
      if (!file_) throw cannot_write(path_, errno);
    }
    if (const int code = file_.write_whole(line); code != 0) throw cannot_write(path_, code);
  }

  // A network file system may report a full disk only now.
  void sync() const {
    if (file_ && fdatasync(file_.get()) != 0 && errno != EINVAL) throw cannot_write(path_, errno);
  }

 private:
  std::filesystem::path path_;
  FileDescriptor file_;
};

// They are large, and --reid wants them only for the tracker.
bool prints_embeddings(const ModelChain& chain) {
  return std::ranges::any_of(
      chain.models(), [](const Model& model) { return model.gives_embeddings() && model.role() != ModelRole::reid; });
}

class DetectJob final : public InputJob {
 public:
  DetectJob(const DetectContext& context, std::size_t index)
      : context_(context), index_(index), input_(context.inputs[index]) {
    tally_.is_tracked = context_.options.tracks() && input_.kind != Input::Kind::picture;
    std::string stem;
    if (context_.outputs != nullptr) {
      const PlannedInput& planned = (*context_.outputs)[index];
      stem = planned.stem;
      work_ = context_.outputs->open(index);
      lines_.emplace(work_ / (stem + OutputPlan::kLinesEnding));
      if (context_.options.annotates()) {
        media_ = make_media_writer(
            {.output = work_ / (stem + planned.media_ending), .input = input_.is_live() ? "" : input_.location});
      }
    }
    for (const std::shared_ptr<Extension>& extension : context_.extensions) {
      if (auto output = extension->open(input_, stem, work_)) frame_outputs_.push_back(std::move(output));
    }
  }

  // With no annotated copy and no extension, nothing maps a frame, so it stays in the decoder's memory.
  void build(Pipeline& pipeline, GstElement* source) override {
    GstElement* last = source;
    const auto append = [&](ElementPtr element) {
      GstElement* added = pipeline.add(std::move(element));
      Pipeline::link({std::exchange(last, added), added});
      return added;
    };
    const DetectOptions& options = context_.options;
    const auto append_models = [&](bool before_tracker) {
      for (const Model& model : context_.models.models()) {
        if (runs_before_tracker(model) != before_tracker) continue;
        GstElement* element = append(model.make_element());
        // Extensions and later models need clean pixels, so only torchoverlay draws.
        if (!model.is_classifier()) set_property(element, "overlay", "false");
      }
    };
    append_models(true);
    GstElement* tracker = options.tracks() ? append(make_element("torchtrack")) : nullptr;
    append_models(false);
    GstElement* zones =
        options.zones.empty() ? nullptr : append(make_element("torchzones", {{"config", options.zones}}));
    for (const std::shared_ptr<Extension>& extension : context_.extensions) extension->configure(tracker, zones);
    GstElement* publisher =
        append(make_element("torchpublish", {{"location", "bus://"}, {"stream-name", as_utf8(input_.shown)}}));
    if (prints_embeddings(context_.models)) set_property(publisher, "embeddings", "true");
    if (media_) {
      append(make_element("torchoverlay", options.drawing));
      append(make_frame_sink([this](const VideoFrame& frame) { media_->write(frame); }));
    } else {
      append(make_element("fakesink", {{"async", "false"}, {"enable-last-sample", "false"}}));
    }

    if (!frame_outputs_.empty()) {
      pipeline.watch_buffers(publisher, "sink", [this](GstPad* pad, GstBuffer* frame) { hold(pad, frame); });
    }
    pipeline.intercept_messages([this](GstMessage* message) {
      if (GST_MESSAGE_TYPE(message) != GST_MESSAGE_ELEMENT) return false;
      if (gst_message_has_name(message, "torchpublish-line") == FALSE) return false;
      take_line(gst_structure_get_string(gst_message_get_structure(message), "line"));
      return true;
    });
  }

  void handle_message(GstMessage* message) override {
    if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_WARNING) context_.models.report_warning(message);
  }

  void finish(const Outcome& outcome) override {
    context_.tally.add(tally_);
    // A camera cannot be run again, so it keeps whatever it has.
    if (outcome.state != Outcome::State::failed || input_.is_live()) finish_outputs(outcome);
    media_.reset();
    frame_outputs_.clear();
    if (context_.outputs != nullptr) context_.outputs->publish(index_, work_, outcome.state);
  }

 private:
  // torchpublish may write a frame's line only when the next frame comes.
  void hold(GstPad* pad, GstBuffer* frame) {
    const CapsPtr caps(gst_pad_get_current_caps(pad));
    const std::scoped_lock lock(mutex_);
    held_.emplace_back(gst_sample_new(frame, caps.get(), nullptr, nullptr));
  }

  void take_line(std::string_view line) {
    const std::scoped_lock lock(mutex_);
    if (lines_) lines_->write(line);
    print_results(line);
    MiniPtr<GstSample> sample;
    if (tally_.add(line) && !held_.empty()) {
      sample = std::move(held_.front());
      held_.pop_front();
    }
    const Frame frame(line, sample.get());
    for (const std::unique_ptr<FrameOutput>& output : frame_outputs_) output->write(frame);
  }

  void finish_outputs(const Outcome& outcome) {
    if (lines_ && input_.kind != Input::Kind::picture) lines_->sync();
    for (const std::unique_ptr<FrameOutput>& output : frame_outputs_) output->finish();
    if (!media_) return;
    const auto end = outcome.state == Outcome::State::cut_short ? MediaWriter::End::early : MediaWriter::End::whole;
    for (const std::string& warning : media_->finish(end)) warn(concat(input_.shown, ": ", warning));
  }

  const DetectContext& context_;
  const std::size_t index_;
  const Input& input_;
  std::filesystem::path work_;
  std::unique_ptr<MediaWriter> media_;

  std::mutex mutex_;  // A line that was held back comes from another thread than the frames.
  std::optional<LinesFile> lines_;
  std::vector<std::unique_ptr<FrameOutput>> frame_outputs_;
  std::deque<MiniPtr<GstSample>> held_;
  InputTally tally_;
};

}  // namespace

std::unique_ptr<InputJob> make_detect_job(const DetectContext& context, std::size_t index) {
  return std::make_unique<DetectJob>(context, index);
}

}  // namespace gsttorch::app
