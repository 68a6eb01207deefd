#include "engine/render/gpu_painter.hpp"

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <tuple>
#include <vector>

#include "cuda/paint.hpp"
#include "engine/core/view.hpp"
#include "engine/render/bins.hpp"

namespace gsttorch {
namespace {

template <class T>
std::size_t aligned_bytes(const std::vector<T>& values) {
  constexpr std::size_t kAlignment = alignof(std::max_align_t);
  return (values.size() * sizeof(T) + kAlignment - 1) / kAlignment * kAlignment;
}

// Returns each array's place on the device.
template <class... T>
std::tuple<DevicePointer<const T>...> upload_together(cuda::Mirror<std::uint8_t>& mirror, StreamHandle stream,
                                                      const std::vector<T>&... arrays) {
  const std::size_t total = (aligned_bytes(arrays) + ...);
  if (total > mirror.host.size()) mirror = cuda::Mirror<std::uint8_t>(2 * total);
  std::size_t used = 0;
  const auto stage = [&]<class Value>(const std::vector<Value>& values) {
    if (!values.empty()) std::memcpy(mirror.host.data().get() + used, values.data(), values.size() * sizeof(Value));
    const DevicePointer<const Value> place(reinterpret_cast<const Value*>(mirror.device.data().get() + used));
    used += aligned_bytes(values);
    return place;
  };
  const std::tuple<DevicePointer<const T>...> places{stage(arrays)...};
  mirror.upload(total, stream);
  return places;
}

}  // namespace

void GpuPainter::paint(const DeviceFrame& source, StreamHandle producer, const DeviceFrame& target,
                       const Drawing& drawing) {
  const Bins hidden = sort_into_bins(drawing.patches, target.size);
  const Bins drawn = sort_into_bins(drawing.figures, drawing.data(), target.size);
  const auto [patches, patch_bins, patch_entries, figures, figure_bins, figure_entries, letters, depths] =
      upload_together(staged_, stream_.get(), drawing.patches, hidden.bins, hidden.entries, drawing.figures, drawn.bins,
                      drawn.entries, drawing.letters, drawing.depths);
  event_.record(producer);
  cuda::order_after(stream_.get(), event_.get());
  for (int plane = 0; plane < kMaxPlanes; ++plane) {
    if (source.planes[plane].data.get() == target.planes[plane].data.get()) continue;
    cuda::copy_plane(target.planes[plane], source.planes[plane], plane_extent(source.format, source.size, plane),
                     stream_.get());
  }
  if (drawing.patches.size() > colours_.size()) colours_ = cuda::DeviceArray<TileColours>(2 * drawing.patches.size());
  if (std::ranges::any_of(drawing.patches, [](const Patch& patch) { return patch.mosaic.tiles() > 0; })) {
    cuda::average_tiles(target, patches, static_cast<int>(drawing.patches.size()), colours_.data(), stream_.get());
  }
  const PaintData data{letters.get(), depths.get()};
  cuda::paint(target, patches, {patch_bins, static_cast<int>(hidden.bins.size()), patch_entries}, data, colours_.data(),
              stream_.get());
  cuda::paint(target, figures, {figure_bins, static_cast<int>(drawn.bins.size()), figure_entries}, data, stream_.get());
  event_.drain(stream_.get());
}

}  // namespace gsttorch
