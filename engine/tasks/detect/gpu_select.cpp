#include "engine/tasks/detect/gpu_select.hpp"

#include <algorithm>
#include <span>
#include <tuple>

namespace gsttorch {
namespace {

bool are_same_limits(const BoxLimits& a, const BoxLimits& b) {
  return std::tie(a.threshold, a.iou_threshold, a.max_detections) ==
         std::tie(b.threshold, b.iou_threshold, b.max_detections);
}

}  // namespace

GpuBoxSelector::GpuBoxSelector(const DetectionFormat& format, std::size_t max_batch, StreamHandle stream)
    : format_(format),
      stream_(stream),
      capacity_(std::min(format.candidates, kMaxSelected)),
      limits_(max_batch),
      wanted_(max_batch * format.classes),
      scratch_(max_batch * format.candidates),
      ranked_(scratch_.size()),
      scratch_counts_(max_batch),
      kept_(max_batch * capacity_),
      kept_counts_(max_batch) {}

void GpuBoxSelector::set_filter(std::size_t image, const BoxFilter& filter) {
  BoxLimits& limits = limits_.host.span()[image];
  const std::span<std::uint8_t> wanted = wanted_.host.span().subspan(image * format_.classes, filter.wanted.size());
  if (image < uploaded_ && are_same_limits(limits, filter.limits) && std::ranges::equal(wanted, filter.wanted)) return;
  uploaded_ = std::min(uploaded_, image);
  limits = filter.limits;
  std::ranges::copy(filter.wanted, wanted.begin());
}

void GpuBoxSelector::start(const DetectionTables<Space::device>& tables, std::size_t images) {
  // Filters seldom change, and each copy would hold up the kernels behind it.
  if (uploaded_ < images) {
    limits_.upload(images, stream_);
    wanted_.upload(images * format_.classes, stream_);
    uploaded_ = images;
  }
  // The kernel writes straight to host memory, so that only final boxes cross the bus.
  cuda::select_boxes(tables, static_cast<int>(images),
                     {limits_.device.data(), wanted_.device.data(), scratch_.data(), ranked_.data(),
                      scratch_counts_.data(), kept_.mapped(), kept_counts_.mapped(), capacity_},
                     stream_);
}

std::vector<SelectedBoxes> GpuBoxSelector::finish(std::size_t images) const {
  done_.drain(stream_);
  std::vector<SelectedBoxes> selected(images);
  for (std::size_t image = 0; image < images; ++image) {
    const cuda::BoxCounts counts = kept_counts_.span()[image];
    const std::span<const Candidate> boxes = kept_.span().subspan(image * capacity_, counts.kept);
    selected[image] = {
        {boxes.begin(), boxes.end()}, counts.not_a_number != 0, counts.rows_over_threshold == format_.candidates};
  }
  return selected;
}

}  // namespace gsttorch
