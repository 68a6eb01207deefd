// A 3x3 convolution by Winograd's minimal filtering, F(4x4, 3x3). Tiles and weights are evaluated as polynomials at six
// points along each axis, where convolving is multiplying: 36 matrix products, between two cheap transforms.
#include "engine/backends/cpu/winograd.hpp"

#include "engine/backends/cpu/matrix.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/backends/cpu/winograd.cpp"
#include <hwy/foreach_target.h>

#include "engine/backends/cpu/vectors.hpp"

HWY_BEFORE_NAMESPACE();
namespace gsttorch::plan::cpu::HWY_NAMESPACE {
namespace {

using Six = std::array<Vector, kSeen>;

// The transforms along one axis.
HWY_INLINE Six spread(const Six& d) {
  const Vector near2 = all(kNear * kNear);
  const Vector far2 = all(kFar * kFar);
  const Vector product = all(kNear * kNear * kFar * kFar);
  const Vector sum = all(kNear * kNear + kFar * kFar);
  const Vector near_even = hn::NegMulAdd(far2, d[2], d[4]);
  const Vector near_odd = hn::NegMulAdd(far2, d[1], d[3]);
  const Vector far_even = hn::NegMulAdd(near2, d[2], d[4]);
  const Vector far_odd = hn::NegMulAdd(near2, d[1], d[3]);
  return {hn::MulAdd(product, d[0], hn::NegMulAdd(sum, d[2], d[4])),
          hn::MulAdd(all(kNear), near_odd, near_even),
          hn::NegMulAdd(all(kNear), near_odd, near_even),
          hn::MulAdd(all(kFar), far_odd, far_even),
          hn::NegMulAdd(all(kFar), far_odd, far_even),
          hn::MulAdd(product, d[1], hn::NegMulAdd(sum, d[3], d[5]))};
}

HWY_INLINE std::array<Vector, kMade> collect(const Six& m) {
  const Vector near_even = hn::Add(m[1], m[2]);
  const Vector near_odd = hn::Sub(m[1], m[2]);
  const Vector far_even = hn::Add(m[3], m[4]);
  const Vector far_odd = hn::Sub(m[3], m[4]);
  return {hn::Add(m[0], hn::Add(near_even, far_even)), hn::MulAdd(all(kNear), near_odd, hn::Mul(all(kFar), far_odd)),
          hn::MulAdd(all(kNear * kNear), near_even, hn::Mul(all(kFar * kFar), far_even)),
          hn::MulAdd(all(kNear * kNear * kNear), near_odd, hn::MulAdd(all(kFar * kFar * kFar), far_odd, m[5]))};
}

// `read(y, x)` gives the tile's pixels.
template <class Read>
HWY_INLINE void spread_tile(const Read& read, float* to, std::ptrdiff_t plane) {
  std::array<Six, kSeen> rows;
#pragma GCC unroll 6
  for (int y = 0; y < kSeen; ++y)
    rows[y] = spread({read(y, 0), read(y, 1), read(y, 2), read(y, 3), read(y, 4), read(y, 5)});
#pragma GCC unroll 6
  for (int x = 0; x < kSeen; ++x) {
    const Six column = spread({rows[0][x], rows[1][x], rows[2][x], rows[3][x], rows[4][x], rows[5][x]});
#pragma GCC unroll 6
    for (int y = 0; y < kSeen; ++y, to += plane) store(column[y], to);
  }
}

void spread_inputs(const Layer& layer, const float* inputs, const Block& block, const Planes& planes) {
  const Images input = layer.input;
  const Grid tiles = tiles_of(layer);
  Place tile = tiles.place(block.first_row);
  for (int row = 0; row < block.rows; ++row, tiles.advance(tile)) {
    const Place corner{tile.image, tile.y * kMade - layer.window.y.padding, tile.x * kMade - layer.window.x.padding};
    const bool is_inside = input.has(corner.y, corner.x) && input.has(corner.y + kSeen - 1, corner.x + kSeen - 1);
    for (int channel = 0; channel < input.channels; channel += kLanes) {
      const int count = input.channels - channel;
      const std::ptrdiff_t first = input.offset(corner) + channel;
      const auto at = [&](int y, int x) { return inputs + (first + y * input.row_stride + x * input.pixel_stride); };
      float* to = planes.values + row * planes.row_stride + channel;
      if (is_inside && count >= kLanes) {
        spread_tile([&](int y, int x) HWY_ATTR { return load(at(y, x)); }, to, planes.stride);
      } else {
        spread_tile([&](int y, int x)
                        HWY_ATTR { return input.has(corner.y + y, corner.x + x) ? load(at(y, x), count) : all(0); },
                    to, planes.stride);
      }
    }
  }
}

void collect_outputs(const Layer& layer, const Addresses& addresses, const Block& block, int first, int columns,
                     const Planes& planes) {
  const Finish finish(layer, addresses);
  const Grid tiles = tiles_of(layer);
  const std::ptrdiff_t plane = planes.stride;
  Place tile = tiles.place(block.first_row);
  for (int row = 0; row < block.rows; ++row, tiles.advance(tile)) {
    const int height = std::min(kMade, layer.output.height - tile.y * kMade);
    const int width = std::min(kMade, layer.output.width - tile.x * kMade);
    for (int channel = 0; channel < columns; channel += kLanes) {
      const float* from = planes.values + row * planes.row_stride + channel;
      std::array<std::array<Vector, kMade>, kSeen> halfway;
#pragma GCC unroll 6
      for (int x = 0; x < kSeen; ++x, from += kSeen * plane) {
        halfway[x] = collect({load(from), load(from + plane), load(from + 2 * plane), load(from + 3 * plane),
                              load(from + 4 * plane), load(from + 5 * plane)});
      }
      for (int y = 0; y < height; ++y) {
        const auto sums =
            collect({halfway[0][y], halfway[1][y], halfway[2][y], halfway[3][y], halfway[4][y], halfway[5][y]});
#pragma GCC unroll 4
        for (int x = 0; x < kMade; ++x) {
          if (x < width)
            finish(sums[x], {tile.image, tile.y * kMade + y, tile.x * kMade + x}, first + channel, columns - channel);
        }
      }
    }
  }
}

}  // namespace
}  // namespace gsttorch::plan::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gsttorch::plan::cpu {

HWY_EXPORT(spread_inputs);
HWY_EXPORT(collect_outputs);

namespace {

// What each of three weights in a line counts at each point.
std::array<double, 3> shares_at(int point) {
  if (point == kSeen - 1) return {0, 0, 1};
  const std::array<double, kSeen - 1> points{0, kNear, -kNear, kFar, -kFar};
  const double here = points[point];
  double scale = 1;
  for (const double other : points) scale /= other == here ? 1 : here - other;
  return {scale, scale * here, scale * here * here};
}

class WinogradConvolution {
 public:
  WinogradConvolution(const Step& step, const Convolution& convolution) : layer_(step, convolution) {
    const std::size_t inputs = layer_.input.channels;
    const std::size_t outputs = layer_.output.channels;
    constexpr int kTaps = 9;
    const std::vector<float> turned = by_taps(convolution.weight->values, inputs, kTaps);
    std::vector<float> values(inputs * outputs);
    for (int plane = 0; plane < kPlanes; ++plane) {
      const std::array across = shares_at(plane / kSeen);
      const std::array down = shares_at(plane % kSeen);
      std::ranges::fill(values, 0.F);
      for (int tap = 0; tap < kTaps; ++tap) {
        const auto share = static_cast<float>(down[tap / 3] * across[tap % 3]);
        const float* weights = &turned[tap * values.size()];
        for (std::size_t i = 0; i < values.size(); ++i) values[i] += share * weights[i];
      }
      planes_.emplace_back(values, layer_.input.channels, layer_.output.channels);
    }
  }

  void run(const Addresses& addresses, ThreadPool& threads) const {
    const Matrix& first = planes_.front();
    const Blocks blocks(tiles_of(layer_).size(), kMostTiles, first.panels(), threads.size());
    // A vector more, or else a tile's values would all want the same few cache lines.
    const auto planes_of = [](std::ptrdiff_t row) { return Planes{nullptr, row, kMostTiles * row + kMostLanes}; };
    const Planes inputs = planes_of(in_whole_vectors(first.depth()));
    const Planes sums = planes_of(first.panel_width());
    threads.share(blocks.size(), kPlanes * (inputs.stride + sums.stride), [&](int piece, float* memory) {
      run_block(addresses, blocks[piece], {memory, inputs.row_stride, inputs.stride},
                {memory + kPlanes * inputs.stride, sums.row_stride, sums.stride});
    });
  }

 private:
  static constexpr int kMostTiles = 30;

  void run_block(const Addresses& addresses, const Block& block, const Planes& inputs, const Planes& sums) const {
    HWY_DYNAMIC_DISPATCH(spread_inputs)(layer_, addresses.inputs[0], block, inputs);
    for (int panel = block.first_panel; panel < block.end_panel; ++panel) {
      for (int i = 0; i < kPlanes; ++i)
        planes_[i].multiply(inputs.values + i * inputs.stride, inputs.row_stride, block.rows, panel,
                            sums.values + i * sums.stride);
      const Matrix& any = planes_.front();
      HWY_DYNAMIC_DISPATCH(collect_outputs)(layer_, addresses, block, panel * any.panel_width(), any.columns_in(panel),
                                            sums);
    }
  }

  Layer layer_;
  std::vector<Matrix> planes_;
};

}  // namespace

bool suits_winograd(const Step& step, const Convolution& convolution) {
  const auto is_plain = [](const WindowAxis& sweep) {
    return sweep.size == 3 && sweep.stride == 1 && sweep.dilation == 1;
  };
  if (convolution.groups != 1 || !is_plain(convolution.window.y) || !is_plain(convolution.window.x)) return false;
  // Its weights are four times as many. With few tiles, fetching them takes longer than the multiplications saved.
  constexpr int kFewestTiles = 16;
  const Layer layer(step, convolution.window);
  return layer.input.channels >= kChannelGroup && tiles_of(layer).size() >= kFewestTiles;
}

Kernel winograd_convolution(const Step& step, const Convolution& convolution) {
  return std::bind_front(&WinogradConvolution::run, std::make_shared<const WinogradConvolution>(step, convolution));
}

}  // namespace gsttorch::plan::cpu
#endif
