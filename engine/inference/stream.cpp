#include "engine/inference/stream.hpp"

#include <utility>

#include "engine/core/colour.hpp"
#include "engine/tasks/detect/selection.hpp"

namespace gsttorch {
namespace {

using namespace std::chrono_literals;

// A camera's frames wait only for those that are about to come.
constexpr Clock::duration kLiveTimeout = 2ms;
// A file's frames can wait for a full batch.
constexpr Clock::duration kFileTimeout = 10ms;
// But a large batch spills out of a GPU's cache, and that traffic slows the video decoder. So they wait less where a
// small batch is cheap. Batches still fill when the model is what holds the streams back.
constexpr Clock::duration kShortFileTimeout = 1ms;

std::vector<std::string> labels_for(const Model& model, const std::optional<LabelsFile>& file) {
  if (!file) return model.labels;
  const std::optional<int> count = model.counts_classes ? std::optional(model.head.rules.classes) : std::nullopt;
  return one_for_each_class(file->names(count), model.labels.size());
}

}  // namespace

Stream::Stream(DetectorGrant grant, const std::optional<LabelsFile>& labels_file,
               std::optional<Clock::duration> timeout)
    : grant_(std::move(grant)),
      labels_(labels_for(grant_.detector->model(), labels_file)),
      timeout_(timeout),
      queue_(grant_.detector->scheduler(), rules(false)) {
  replace_filter_unlocked({}, ClassChoice().mask(labels_));
}

void Stream::set_live(bool live, std::optional<Clock::duration> bound) {
  queue_.set_rules(rules(live, bound));
}

Clock::duration Stream::timeout(bool live) const {
  const bool small_batches_are_cheap = grant_.readiness.graphs && grant_.detector->model().least_batch == 1;
  const Clock::duration for_files = small_batches_are_cheap ? kShortFileTimeout : kFileTimeout;
  return timeout_.value_or(live ? kLiveTimeout : for_files);
}

void Stream::set_filter(const Limits& limits, const ClassChoice& classes) {
  std::vector<std::uint8_t> wanted = classes.mask(labels_);
  const std::scoped_lock lock(filter_mutex_);
  replace_filter_unlocked(apply_limits(grant_.detector->model(), limits), std::move(wanted));
}

void Stream::set_limits(const Limits& limits) {
  const std::scoped_lock lock(filter_mutex_);
  replace_filter_unlocked(apply_limits(grant_.detector->model(), limits), filter_->wanted);
}

void Stream::set_keep_surplus(bool keep) {
  const std::scoped_lock lock(filter_mutex_);
  if (std::exchange(keep_surplus_, keep) == keep) return;
  Limits limits = filter_->limits;
  limits.max_detections = filter_->reported;
  replace_filter_unlocked(limits, filter_->wanted);
}

// A job selects one box more than is kept, which shows whether any was left out.
void Stream::replace_filter_unlocked(Limits limits, std::vector<std::uint8_t> wanted) {
  const int reported = std::min(limits.max_detections, kMostDetections);
  limits.max_detections = keep_surplus_ ? kMostSelected : reported + 1;
  filter_ = std::make_shared<const Filter>(Filter{limits, std::move(wanted), reported});
}

std::vector<std::uint8_t> Stream::wanted() {
  const std::scoped_lock lock(filter_mutex_);
  return filter_->wanted;
}

Stream::Ticket Stream::submit(const HostFrame& frame, const View& view) {
  return submit(grant_.detector->placement().admit(frame), view);
}

Stream::Ticket Stream::submit(const DeviceFrame& frame, const View& view, StreamHandle producer) {
  return submit(grant_.detector->placement().admit(frame, producer), view);
}

Stream::Ticket Stream::repeat(const Job& ended) {
  return repeat(ended, ended.source);
}

Stream::Ticket Stream::repeat(const Job& ended, const HostFrame& frame) {
  return repeat(ended, as_model_sees_it(grant_.detector->placement().admit(frame)));
}

Stream::Ticket Stream::repeat(const Job& ended, JobSource source) {
  Ticket ticket = queue_.submit({std::move(source), ended.letterbox, ended.filter});
  queue_.hurry();
  return ticket;
}

JobSource Stream::as_model_sees_it(JobSource source) const {
  if (grant_.detector->model().preprocessing.grey) {
    std::visit([](auto& frame) { frame.format.to_rgb = to_grey(frame.format.to_rgb); }, source.frame);
  }
  return source;
}

Stream::Ticket Stream::submit(JobSource source, const View& view) {
  const Model& model = grant_.detector->model();
  Job job;
  job.source = as_model_sees_it(std::move(source));
  job.letterbox = fit(view, model.input, model.preprocessing.resize);
  {
    const std::scoped_lock lock(filter_mutex_);
    job.filter = filter_;
  }
  return queue_.submit(std::move(job));
}

std::optional<FrameResult> Stream::collect(const Ticket& ticket) const {
  const Job* job = ticket->wait();
  if (job == nullptr) return std::nullopt;
  if (job->failure) std::rethrow_exception(job->failure);
  if (job->selected.not_a_number) {
    throw not_a_number_error(grant_.detector->model());
  }
  FrameResult result{{}, job->batch, job->elapsed, job->queued, job->expired, job->shortage};
  const std::vector<Candidate>& boxes = job->selected.boxes;
  const bool more_left = std::ssize(boxes) == job->filter->limits.max_detections;
  result.truncated = more_left || (job->selected.fills_rows && grant_.detector->model().caps_boxes);
  for (int rank = 0; rank < std::ssize(boxes) - (more_left ? 1 : 0); ++rank) {
    if (std::optional<Detection> object = to_frame(boxes[rank], job->letterbox)) {
      object->label = labels_[boxes[rank].class_id];
      (rank < job->filter->reported ? result.objects : result.surplus).push_back(std::move(*object));
    }
  }
  return result;
}

}  // namespace gsttorch
