#include "engine/render/gpu_painter.hpp"

#include <algorithm>

#include "cuda/paint.hpp"
#include "engine/core/view.hpp"

namespace gsttorch {
namespace {

template <class T>
void upload(const std::vector<T>& values, cuda::Mirror<T>& mirror, StreamHandle stream) {
  if (values.size() > mirror.host.size()) mirror = cuda::Mirror<T>(2 * values.size());
  std::ranges::copy(values, mirror.host.span().begin());
  mirror.upload(values.size(), stream);
}

}  // namespace

void GpuPainter::paint(const DeviceFrame& source, StreamHandle producer, const DeviceFrame& target,
                       const Drawing& drawing) {
  upload(drawing.patches, patches_, stream_.get());
  upload(drawing.masks, masks_, stream_.get());
  event_.record(producer);
  cuda::order_after(stream_.get(), event_.get());
  for (int plane = 0; plane < kMaxPlanes; ++plane) {
    if (source.planes[plane].data.get() == target.planes[plane].data.get()) continue;
    cuda::copy_plane(target.planes[plane], source.planes[plane], plane_extent(source.format, source.size, plane),
                     stream_.get());
  }
  const int count = static_cast<int>(drawing.patches.size());
  if (std::ranges::any_of(drawing.patches, [](const Patch& patch) { return patch.mosaic.tiles() > 0; })) {
    if (drawing.patches.size() > colours_.size()) colours_ = cuda::DeviceArray<TileColours>(2 * drawing.patches.size());
    cuda::average_tiles(target, patches_.device.data(), count, colours_.data(), stream_.get());
  }
  cuda::paint(target, patches_.device.data(), count, masks_.device.data(), colours_.data(), stream_.get());
  event_.drain(stream_.get());
}

}  // namespace gsttorch
