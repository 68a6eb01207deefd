#include "engine/inference/stream.hpp"

#include <utility>

#include "engine/core/colour.hpp"
#include "engine/core/resize_modes.hpp"
#include "engine/core/text.hpp"

namespace gsttorch {
namespace {

using namespace std::chrono_literals;

// A camera's frames wait only for frames that are about to come.
constexpr Clock::duration kLiveTimeout = 2ms;
// A file's frames can wait for a full batch.
constexpr Clock::duration kFileTimeout = 10ms;
// But a large batch spills out of a GPU's cache, and that traffic slows the video decoder. So they wait less where a
// small batch is cheap. Batches still fill when the model is the bottleneck.
constexpr Clock::duration kShortFileTimeout = 1ms;

std::vector<std::string> labels_for(const TaskInfo& task, const std::optional<LabelsFile>& file) {
  if (!file) return task.labels;
  if (task.output == OutputKind::text) return file->symbols(static_cast<int>(task.labels.size()));
  const std::optional<int> count =
      task.counts_classes ? std::optional(static_cast<int>(task.labels.size())) : std::nullopt;
  return one_for_each_class(file->names(count), task.labels.size());
}

}  // namespace

Stream::Stream(ModelLease lease, const std::optional<LabelsFile>& labels_file, std::optional<Clock::duration> timeout)
    : lease_(std::move(lease)),
      labels_(labels_for(model().task->info(), labels_file)),
      timeout_(timeout),
      queue_(lease_.shared->scheduler(), rules(false)),
      config_(model().task->configure({}, labels_)) {}

void Stream::set_live(bool live, std::optional<Clock::duration> max_latency) {
  queue_.set_rules(rules(live, max_latency));
}

Clock::duration Stream::timeout(bool live) const {
  const bool small_batches_are_cheap = lease_.readiness.graphs && model().network->info().batch.min == 1;
  const Clock::duration for_files = small_batches_are_cheap ? kShortFileTimeout : kFileTimeout;
  return timeout_.value_or(live ? kLiveTimeout : for_files);
}

void Stream::configure(const std::any& options) {
  std::shared_ptr<const TaskConfig> config = model().task->configure(options, labels_);
  const std::scoped_lock lock(config_mutex_);
  config_.swap(config);
}

std::shared_ptr<const TaskConfig> Stream::config() const {
  const std::scoped_lock lock(config_mutex_);
  return config_;
}

Job Stream::make_job(Size frame, std::span<const View> regions) const {
  Job job{.config = config()};
  job.slots.reserve(regions.size());
  for (const View& region : regions) {
    const Rect& area = region.area;
    if (area.width < 1 || area.height < 1 || intersection(area, whole(frame).area) != area) {
      throw Error(Error::Kind::bad_frame, concat("The region of ", to_string(area.size()), " at ", area.x, ',', area.y,
                                                 " is empty, or reaches out of the ", to_string(frame), " frame."));
    }
    const Preprocessing& how = model().preprocessing;
    job.slots.push_back({fit(region, model().network->input_size(), how.resize, how.crop_share)});
  }
  return job;
}

Stream::Ticket Stream::submit(const HostFrame& frame, std::span<const View> regions) {
  Job job = make_job(frame.size, regions);
  if (!regions.empty()) job.source = in_model_colours(lease_.shared->inference_device().import_frame(frame));
  return queue_.submit(std::move(job));
}

Stream::Ticket Stream::submit(const DeviceFrame& frame, std::span<const View> regions, StreamHandle producer) {
  Job job = make_job(frame.size, regions);
  if (!regions.empty()) job.source = in_model_colours(lease_.shared->inference_device().import_frame(frame, producer));
  return queue_.submit(std::move(job));
}

Stream::Ticket Stream::repeat(const Job& ended) {
  return resubmit(ended, ended.source);
}

Stream::Ticket Stream::repeat(const Job& ended, const HostFrame& frame) {
  return resubmit(ended, in_model_colours(lease_.shared->inference_device().import_frame(frame)));
}

Stream::Ticket Stream::resubmit(const Job& ended, JobSource source) {
  Job job{std::move(source), ended.config};
  job.slots.reserve(ended.slots.size());
  for (const BatchSlot& slot : ended.slots) job.slots.push_back({slot.letterbox});
  Ticket ticket = queue_.submit(std::move(job));
  queue_.mark_idle();
  return ticket;
}

JobSource Stream::in_model_colours(JobSource source) const {
  if (model().preprocessing.grey) {
    std::visit([](auto& frame) { frame.format.to_rgb = to_grey(frame.format.to_rgb); }, source.frame);
  }
  return source;
}

std::optional<JobResult> Stream::collect(const Ticket& ticket) const {
  Job* job = ticket->wait();
  if (job == nullptr) return std::nullopt;
  for (const BatchSlot& slot : job->slots) {
    if (slot.failure) std::rethrow_exception(slot.failure);
  }
  if (job->not_a_number()) throw not_a_number_error(model());

  JobResult result{take_results(*job, job->dispatched), job->expired, job->timing};
  for (const BatchSlot& slot : job->slots) {
    if (slot.shortage) result.shortage = slot.shortage;
  }
  return result;
}

// A fault is left for a later frame to report, since a fallback would make this one later still.
JobResult Stream::collect_finished(const Ticket& ticket) const {
  const auto [job, finished] = ticket->finished_part();
  const std::span<const BatchSlot> ended = std::span(job->slots).first(finished);
  const auto faulty =
      std::ranges::find_if(ended, [](const BatchSlot& slot) { return slot.failure || slot.not_a_number; });
  const std::ptrdiff_t sound = faulty - ended.begin();
  return {.regions = take_results(*job, sound), .expired = sound < std::ssize(job->slots)};
}

// A worker may still be writing to the slots past `inferred`.
std::vector<FrameAnalysis> Stream::take_results(Job& job, std::ptrdiff_t inferred) const {
  std::vector<FrameAnalysis> regions;
  regions.reserve(job.slots.size());
  for (BatchSlot& slot : std::span(job.slots).first(inferred)) {
    model().task->finish(slot);
    FrameAnalysis& analysis = regions.emplace_back(std::move(slot.analysis));
    analysis.source = ObjectSource::inferred;
    analysis.coverage.push_back({.kind = CoverageEntry::Kind::inferred,
                                 .region = seen_area(slot.letterbox, model().network->input_size()),
                                 .vocabulary = job.config->vocabulary,
                                 .truncated = slot.truncated});
  }
  regions.resize(
      job.slots.size(),
      {.coverage = {CoverageEntry{.kind = CoverageEntry::Kind::skipped, .vocabulary = job.config->vocabulary}}});
  return regions;
}

}  // namespace gsttorch
