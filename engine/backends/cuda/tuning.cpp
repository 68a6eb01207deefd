#include "engine/backends/cuda/tuning.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <mutex>
#include <variant>

#include "cuda/stopwatch.hpp"
#include "engine/core/error.hpp"

namespace gsttorch::plan {
namespace {

// For a window so large that two stages of it do not fit.
cuda::Tiling smallest_tiling(const cuda::Layer& layer) {
  const int columns = cuda::packed_channels(layer.output.channels);
  return {.columns = columns % 32 == 0 ? 32 : columns, .stages = 1};
}

std::vector<int> widths_for(const cuda::Layer& layer) {
  const int columns = cuda::packed_channels(layer.output.channels);
  std::vector<int> widths;
  for (const int width : {16, 32, 64, 80, 96, 128}) {
    const bool divides = columns % width == 0 || (width == 128 && columns > 128 && columns % 96 != 0);
    const bool too_narrow = width < columns && (width == 16 || (width == 32 && columns > 64 && layer.output.count > 4));
    if (divides && !too_narrow) widths.push_back(width);
  }
  return widths;
}

using Choice = std::variant<cuda::Tiling, cuda::WideTiling>;

std::optional<cuda::Launch> launch_of(const cuda::Layer& layer, const Choice& choice) {
  return std::visit([&](const auto& tiling) { return cuda::dense_convolution(layer, tiling); }, choice);
}

// The two kernels round differently unless the filter is 1x1, so timing must not choose between them. Nor may the batch
// size. These are the layers for which the wide one is faster in a full batch.
bool needs_wide_kernel(const cuda::Layer& layer) {
  const int channels = layer.input.channels;
  if (channels % 64 != 0 || cuda::packed_channels(layer.output.channels) % 128 != 0) return false;
  if (layer.window.taps() == 1) return channels >= 256;
  return layer.window.x.stride == 2 || (channels >= 128 && layer.output.height * layer.output.width >= 1024);
}

Choice time_tilings(const cuda::Layer& layer, StreamHandle stream) {
  std::vector<Choice> choices;
  std::vector<cuda::Launch> launches;
  const auto offer = [&](const auto& tilings) {
    for (const Choice choice : tilings) {
      if (std::optional<cuda::Launch> launch = launch_of(layer, choice)) {
        choices.push_back(choice);
        launches.push_back(std::move(*launch));
      }
    }
  };
  if (needs_wide_kernel(layer) || layer.window.taps() == 1) offer(wide_tilings_for(layer));
  if (!needs_wide_kernel(layer) || choices.empty()) offer(tilings_for(layer));
  if (choices.empty()) return smallest_tiling(layer);
  const std::vector<float> times = cuda::time_each(launches, 2, stream);
  return choices[std::ranges::min_element(times) - times.begin()];
}

}  // namespace

std::vector<cuda::WideTiling> wide_tilings_for(const cuda::Layer& layer) {
  const int columns = cuda::packed_channels(layer.output.channels);
  std::vector<cuda::WideTiling> tilings;
  if (layer.input.channels < 48 || columns < 64) return tilings;
  for (const cuda::WideTiling tiling : {cuda::WideTiling{64, 1}, {64, 2}, {128, 1}, {128, 2}, {256, 1}}) {
    const int padded = (columns + tiling.columns - 1) / tiling.columns * tiling.columns;
    if (3 * padded <= 4 * columns) tilings.push_back(tiling);
  }
  return tilings;
}

// On an H100, the best of these is within about 2% of the best of all.
std::vector<cuda::Tiling> tilings_for(const cuda::Layer& layer) {
  const int chunks = (layer.input.channels + cuda::kChunk - 1) / cuda::kChunk;
  const int deepest = std::min(4, static_cast<int>(std::bit_ceil(static_cast<unsigned>(chunks))));
  const int most_stages = layer.window.taps() == 1 && chunks > 3 * deepest ? 4 : 3;
  std::vector<cuda::Tiling> tilings;
  for (const int width : widths_for(layer)) {
    for (const auto& [warpgroups, blocks] : {std::pair{1, 1}, {1, 2}, {2, 2}}) {
      for (int depth = layer.window.taps() == 1 ? deepest : 1; depth <= deepest; depth *= 2) {
        for (int stages = 2; stages <= most_stages; ++stages) {
          tilings.push_back({width, warpgroups, blocks, depth, stages, true});
          if (depth < chunks) tilings.push_back({width, warpgroups, blocks, depth, stages, false});
        }
      }
    }
  }
  return tilings;
}

cuda::Launch fastest_convolution(const cuda::Layer& layer, int gpu, StreamHandle stream) {
  static std::mutex mutex;
  // Never destroyed, as a load may outlast exit().
  static auto* const chosen = new std::map<std::vector<int>, Choice>;
  const auto& [y, x] = layer.window;
  const std::vector key{gpu,
                        layer.output.count,
                        layer.output.height,
                        layer.output.width,
                        layer.input.height,
                        layer.input.width,
                        layer.input.channels,
                        layer.output.channels,
                        y.size,
                        x.size,
                        x.stride,
                        y.padding,
                        x.padding,
                        y.dilation,
                        x.dilation,
                        static_cast<int>(layer.residual)};
  const std::scoped_lock lock(mutex);  // Also keeps two from spoiling each other's timings.
  auto found = chosen->find(key);
  if (found == chosen->end()) found = chosen->emplace(key, time_tilings(layer, stream)).first;
  std::optional<cuda::Launch> launch = launch_of(layer, found->second);
  if (!launch) throw Error(Error::Kind::inference, "a convolution needs more shared memory than the GPU has");
  return std::move(*launch);
}

}  // namespace gsttorch::plan
