// Kernels that draw overlays and redact areas of a frame: a block reduction for the mean colour of each mosaic tile,
// and two tiled rasterisers, whose thread blocks each take one bin and whose threads each own a cell of 2x2 pixels.
#include <cub/block/block_reduce.cuh>

#include "cuda/check.hpp"
#include "cuda/paint.hpp"

namespace gsttorch::cuda {
namespace {

constexpr int kCellsAcross = 32;
constexpr int kCellsDown = 8;
constexpr int kCellsInBin = Bin::kSide / 2;  // Along each side.

// The grid has one thread block for each patch, tile and colour component.
__global__ void average_kernel(const __grid_constant__ DeviceFrame frame, const Patch* __restrict__ patches,
                               TileColours* __restrict__ colours) {
  const Patch& patch = patches[blockIdx.x];
  const int tile = static_cast<int>(blockIdx.y);
  if (tile >= patch.mosaic.tiles()) return;
  const Component& component = frame.format.components[blockIdx.z];
  const Rect samples = samples_of(tile_area(patch.area, patch.mosaic, tile), component);
  std::uint64_t partial_sum = 0;
  for (int y = samples.y + static_cast<int>(threadIdx.y); y < samples.bottom(); y += kCellsDown) {
    for (int x = samples.x + static_cast<int>(threadIdx.x); x < samples.right(); x += kCellsAcross) {
      partial_sum += frame.load(component, x, y);
    }
  }
  using Reduce = cub::BlockReduce<std::uint64_t, kCellsAcross, cub::BLOCK_REDUCE_WARP_REDUCTIONS, kCellsDown>;
  __shared__ Reduce::TempStorage storage;
  const std::uint64_t sum = Reduce(storage).Sum(partial_sum);
  if (threadIdx.x == 0 && threadIdx.y == 0) colours[blockIdx.x][tile][blockIdx.z] = mean_of(sum, samples, frame.format);
}

__global__ void figures_kernel(const __grid_constant__ DeviceFrame frame, const Figure* __restrict__ figures,
                               const Bin* __restrict__ bins, const int* __restrict__ entries, const PaintData data) {
  const Bin bin = bins[blockIdx.x];
  const int x = bin.x + 2 * static_cast<int>(threadIdx.x);
  const int y = bin.y + 2 * static_cast<int>(threadIdx.y);
  for (int entry = bin.first; entry < bin.end; ++entry) {
    const Figure& figure = figures[entries[entry]];
    if (figure.area.contains(x, y)) paint_cell(frame, figure, data, x, y);
  }
}

// Patches are opaque, so a thread paints only the topmost one.
__global__ void patches_kernel(const __grid_constant__ DeviceFrame frame, const Patch* __restrict__ patches,
                               const Bin* __restrict__ bins, const int* __restrict__ entries, const PaintData data,
                               const TileColours* __restrict__ colours) {
  const Bin bin = bins[blockIdx.x];
  const int x = bin.x + 2 * static_cast<int>(threadIdx.x);
  const int y = bin.y + 2 * static_cast<int>(threadIdx.y);
  for (int entry = bin.end - 1; entry >= bin.first; --entry) {
    const int index = entries[entry];
    if (!patches[index].covers_cell(data.depths, x, y)) continue;
    paint_cell(frame, patches[index], colours[index], x, y);
    return;
  }
}

}  // namespace

void average_tiles(const DeviceFrame& frame, DevicePointer<const Patch> patches, int count,
                   DevicePointer<TileColours> colours, StreamHandle stream) {
  const dim3 grid(count, kMaxMosaicTiles, 3);
  average_kernel<<<grid, dim3(kCellsAcross, kCellsDown), 0, stream>>>(frame, patches.get(), colours.get());
  check(cudaGetLastError(), "masking");
}

void paint(const DeviceFrame& frame, DevicePointer<const Figure> figures, const BinList& bins, const PaintData& data,
           StreamHandle stream) {
  if (bins.count == 0) return;
  figures_kernel<<<bins.count, dim3(kCellsInBin, kCellsInBin), 0, stream>>>(frame, figures.get(), bins.bins.get(),
                                                                            bins.entries.get(), data);
  check(cudaGetLastError(), "drawing");
}

void paint(const DeviceFrame& frame, DevicePointer<const Patch> patches, const BinList& bins, const PaintData& data,
           DevicePointer<const TileColours> colours, StreamHandle stream) {
  if (bins.count == 0) return;
  patches_kernel<<<bins.count, dim3(kCellsInBin, kCellsInBin), 0, stream>>>(frame, patches.get(), bins.bins.get(),
                                                                            bins.entries.get(), data, colours.get());
  check(cudaGetLastError(), "masking");
}

}  // namespace gsttorch::cuda
