// Kernels that draw overlays and redact areas of a frame: a block reduction for the mean colour of each mosaic tile,
// and a rasteriser for opaque rectangles.
#include <cub/block/block_reduce.cuh>

#include "cuda/check.hpp"
#include "cuda/paint.hpp"

namespace gsttorch::cuda {
namespace {

constexpr int kCellsAcross = 32;
constexpr int kCellsDown = 8;
static_assert(kCellsAcross == kWarp, "a warp is one row of cells");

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

// Each thread owns a cell of 2x2 pixels. Patches are opaque, so it paints only the topmost one. A warp first culls the
// patches against its strip, 32 at a time, after which most warps have nothing to do.
__global__ void paint_kernel(const __grid_constant__ DeviceFrame frame, const Patch* __restrict__ patches, int count,
                             DevicePointer<const std::uint8_t> masks, const TileColours* __restrict__ colours) {
  const int lane = static_cast<int>(threadIdx.x);
  const Rect strip{static_cast<int>(blockIdx.x) * kCellsAcross * 2,
                   static_cast<int>(blockIdx.y * kCellsDown + threadIdx.y) * 2, kCellsAcross * 2, 2};
  const int x = strip.x + lane * 2;
  int topmost = -1;
  for (int first = 0; first < count; first += kWarp) {
    const bool touches = first + lane < count && patches[first + lane].area.overlaps(strip);
    for (unsigned rest = __ballot_sync(~0U, touches ? 1 : 0); rest != 0; rest &= rest - 1) {
      const int index = first + __ffs(static_cast<int>(rest)) - 1;
      if (patches[index].area.contains(x, strip.y)) topmost = index;
    }
  }
  if (topmost < 0) return;
  const Patch& patch = patches[topmost];
  if (patch.mosaic.tiles() > 0) {
    paint_mosaic_cell(frame, patch.area, patch.mosaic, colours[topmost], x, strip.y);
  } else {
    paint_cell(frame, patch, masks, x, strip.y);
  }
}

}  // namespace

void average_tiles(const DeviceFrame& frame, DevicePointer<const Patch> patches, int count,
                   DevicePointer<TileColours> colours, StreamHandle stream) {
  const dim3 grid(count, kMaxMosaicTiles, 3);
  average_kernel<<<grid, dim3(kCellsAcross, kCellsDown), 0, stream>>>(frame, patches.get(), colours.get());
  check(cudaGetLastError(), "masking");
}

void paint(const DeviceFrame& frame, DevicePointer<const Patch> patches, int count,
           DevicePointer<const std::uint8_t> masks, DevicePointer<const TileColours> colours, StreamHandle stream) {
  const dim3 grid(blocks_for(frame.size.width, kCellsAcross * 2), blocks_for(frame.size.height, kCellsDown * 2));
  paint_kernel<<<grid, dim3(kCellsAcross, kCellsDown), 0, stream>>>(frame, patches.get(), count, masks, colours.get());
  check(cudaGetLastError(), "drawing");
}

}  // namespace gsttorch::cuda
