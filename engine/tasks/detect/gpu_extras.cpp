#include "engine/tasks/detect/gpu_extras.hpp"

#include <algorithm>
#include <cmath>

namespace gsttorch {
namespace {

// There is room for at least one record, and for no more than an image can have.
int record_capacity(const ExtrasFormat& format, int wanted) {
  const std::int64_t largest = format.record_words(mask_window(format, {0, 0, INFINITY, INFINITY}));
  return static_cast<int>(std::clamp<std::int64_t>(wanted, largest, largest * kMaxDetections));
}

}  // namespace

GpuExtrasGatherer::GpuExtrasGatherer(const ExtrasFormat& format, std::size_t max_batch, StreamHandle stream,
                                     int capacity)
    : stream_(stream),
      capacity_(record_capacity(format, capacity)),
      requests_(max_batch),
      records_(max_batch * capacity_) {}

void GpuExtrasGatherer::start(const ExtrasTables<Space::device>& tables, const cuda::Survivors& survivors,
                              std::span<const int> most) {
  tables_ = tables;
  survivors_ = survivors;
  for (std::size_t i = 0; i < most.size(); ++i) requests_.span()[i] = {.end = most[i]};
  launch(most.size());
}

void GpuExtrasGatherer::finish(std::span<SelectedBoxes> images) {
  while (true) {
    bool is_complete = true;
    for (std::size_t i = 0; i < images.size(); ++i) is_complete = collect(i, images[i]) && is_complete;
    if (is_complete) return;
    launch(images.size());
    done_.drain(stream_);
  }
}

void GpuExtrasGatherer::launch(std::size_t images) const {
  cuda::gather_extras(tables_, static_cast<int>(images), {survivors_, requests_.mapped(), records_.mapped(), capacity_},
                      stream_);
}

// Takes the records of the last pass, and asks for the rest. Returns whether none is left.
bool GpuExtrasGatherer::collect(std::size_t image, SelectedBoxes& selected) const {
  cuda::ExtrasRequest& request = requests_.span()[image];
  const int end = std::min(request.end, static_cast<int>(selected.boxes.size()));
  int used = 0;
  for (; request.first < end; ++request.first) {
    const int words = tables_.format.record_words(mask_window(tables_.format, selected.boxes[request.first].box));
    if (used + words > capacity_) break;
    used += words;
  }
  const std::span<const std::uint32_t> records = records_.span().subspan(image * capacity_, used);
  selected.records.insert(selected.records.end(), records.begin(), records.end());
  selected.not_a_number = selected.not_a_number || request.not_a_number != 0;
  return request.first >= end;
}

}  // namespace gsttorch
