// Any dense or grouped convolution, as a product of its pixels' windows and its weights.
#include "engine/backends/cpu/layer.hpp"
#include "engine/backends/cpu/matrix.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/backends/cpu/convolution.cpp"
#include <hwy/foreach_target.h>

#include "engine/backends/cpu/vectors.hpp"

HWY_BEFORE_NAMESPACE();
namespace gsttorch::plan::cpu::HWY_NAMESPACE {
namespace {

// Copies `runs` runs of `length` values, or zeros if there is no `from`. It may write up to a vector past each.
HWY_INLINE void copy_runs(const float* from, std::ptrdiff_t from_stride, float* to, std::ptrdiff_t to_stride, int runs,
                          int length) {
  const int last = (length - 1) / kLanes * kLanes;
  for (int run = 0; run < runs; ++run, to += to_stride) {
    if (from == nullptr) {
      for (int i = 0; i <= last; i += kLanes) store(all(0), to + i);
      continue;
    }
    const float* values = from + run * from_stride;
    for (int i = 0; i < last; i += kLanes) store(load(values + i), to + i);
    store(load(values + last, length - last), to + last);
  }
}

// Lays out all that each of a block's pixels sees, as one row of [taps, channels].
void gather_windows(const Layer& layer, const float* inputs, int channels, const Block& block, float* rows,
                    std::ptrdiff_t stride) {
  const Images input = layer.input;
  const auto [down, across] = layer.window;
  const bool taps_adjoin = input.pixel_stride == channels && across.dilation == 1;
  for (int row = 0; row < block.rows;) {
    const Place at = layer.output.place(block.first_row + row);
    const int pixels = std::min(layer.windows_alike(at.x), block.rows - row);
    const int taps = taps_adjoin && pixels > 1 ? across.size : 1;
    float* to = rows + row * stride;
    for (int i = 0; i < down.size; ++i) {
      for (int j = 0; j < across.size; j += taps, to += taps * channels) {
        const Place from{at.image, down.source(at.y, i), across.source(at.x, j)};
        copy_runs(input.has(from.y, from.x) ? inputs + input.offset(from) : nullptr, across.stride * input.pixel_stride,
                  to, stride, pixels, taps * channels);
      }
    }
    row += pixels;
  }
}

void finish_panel(const Layer& layer, const Addresses& addresses, const Block& block, int first, int columns,
                  const float* sums, int width) {
  const Finish finish(layer, addresses);
  const Images output = layer.output;
  Place at = output.place(block.first_row);
  for (int row = block.rows; row > 0; --row, output.advance(at), sums += width) {
    for (int i = 0; i < columns; i += kLanes) finish(load(sums + i), at, first + i, columns - i);
  }
}

}  // namespace
}  // namespace gsttorch::plan::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gsttorch::plan::cpu {

HWY_EXPORT(gather_windows);
HWY_EXPORT(finish_panel);

namespace {

class DenseConvolution {
 public:
  DenseConvolution(const Step& step, const Convolution& convolution)
      : layer_(step, convolution),
        inputs_(layer_.input.channels / convolution.groups),
        outputs_(layer_.output.channels / convolution.groups) {
    const int taps = layer_.window.taps();
    const std::span<const float> weights = convolution.weight->values;
    const std::size_t each = weights.size() / convolution.groups;
    for (std::size_t first = 0; first < weights.size(); first += each)
      groups_.emplace_back(by_taps(weights.subspan(first, each), inputs_, taps), taps * inputs_, outputs_);
    const auto& [y, x] = layer_.window;
    reads_in_place_ =
        taps == 1 && y.stride == 1 && x.stride == 1 && y.padding == 0 && x.padding == 0 && layer_.input.is_even();
  }

  void run(const Addresses& addresses, ThreadPool& threads) const {
    const Matrix& first = groups_.front();
    const Blocks blocks(layer_.output.size(), kMostRows, first.panels(), threads.size());
    const std::size_t scratch = kMostRows * (first.panel_width() + (reads_in_place_ ? 0 : gathered_stride()));
    threads.share(blocks.size(), scratch, [&](int piece, float* memory) {
      for (int group = 0; group < std::ssize(groups_); ++group) run_block(addresses, group, blocks[piece], memory);
    });
  }

 private:
  static constexpr int kMostRows = 48;

  std::ptrdiff_t gathered_stride() const { return in_whole_vectors(groups_.front().depth()) + kMostLanes; }

  void run_block(const Addresses& addresses, int group, const Block& block, float* sums) const {
    const Matrix& weights = groups_[group];
    const float* rows = addresses.inputs[0] + group * inputs_;
    const std::ptrdiff_t stride = reads_in_place_ ? layer_.input.pixel_stride : gathered_stride();
    if (reads_in_place_) {
      rows += block.first_row * stride;
    } else {
      float* gathered = sums + kMostRows * weights.panel_width();
      HWY_DYNAMIC_DISPATCH(gather_windows)(layer_, rows, inputs_, block, gathered, stride);
      rows = gathered;
    }
    for (int panel = block.first_panel; panel < block.end_panel; ++panel) {
      weights.multiply(rows, stride, block.rows, panel, sums);
      const int width = weights.panel_width();
      HWY_DYNAMIC_DISPATCH(finish_panel)
      (layer_, addresses, block, group * outputs_ + panel * width, weights.columns_in(panel), sums, width);
    }
  }

  Layer layer_;
  int inputs_;  // Of each group.
  int outputs_;
  std::vector<Matrix> groups_;
  bool reads_in_place_ = false;
};

}  // namespace

Kernel convolution(const Step& step, const Convolution& convolution) {
  return std::bind_front(&DenseConvolution::run, std::make_shared<const DenseConvolution>(step, convolution));
}

}  // namespace gsttorch::plan::cpu
#endif
