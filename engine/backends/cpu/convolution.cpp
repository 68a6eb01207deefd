// Dense and grouped convolution as im2col and a GEMM, one block of output pixels at a time. A 1x1 convolution with
// stride 1 skips im2col and reads its input in place.
#include "engine/backends/cpu/gemm.hpp"
#include "engine/backends/cpu/layer.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/backends/cpu/convolution.cpp"
#include <hwy/foreach_target.h>

#include "engine/backends/cpu/vectors.hpp"

HWY_BEFORE_NAMESPACE();
namespace gsttorch::plan::cpu::HWY_NAMESPACE {
namespace {

// Copies `runs` runs of `length` floats, or writes zeros if `from` is null. It may write up to a vector beyond each
// run.
HWY_INLINE void copy_runs(const float* from, std::ptrdiff_t from_stride, float* to, std::ptrdiff_t to_stride, int runs,
                          int length) {
  const int last = (length - 1) / kLanes * kLanes;
  for (int run = 0; run < runs; ++run, to += to_stride) {
    if (from == nullptr) {
      for (int i = 0; i <= last; i += kLanes) store(broadcast(0), to + i);
      continue;
    }
    const float* values = from + run * from_stride;
    for (int i = 0; i < last; i += kLanes) store(load(values + i), to + i);
    store(load(values + last, length - last), to + last);
  }
}

// Writes the input window of each output pixel in the block as one row of [taps, channels].
void im2col(const Layer& layer, const float* inputs, int channels, const Block& block, float* rows,
            std::ptrdiff_t stride) {
  const Images input = layer.input;
  const auto [vertical, horizontal] = layer.window;
  const bool taps_contiguous = input.pixel_stride == channels && horizontal.dilation == 1;
  for (int row = 0; row < block.rows;) {
    const Position at = layer.output.position(block.first_row + row);
    const int pixels = std::min(layer.interior_windows(at.x), block.rows - row);
    const int taps = taps_contiguous && pixels > 1 ? horizontal.size : 1;
    float* to = rows + row * stride;
    for (int i = 0; i < vertical.size; ++i) {
      for (int j = 0; j < horizontal.size; j += taps, to += taps * channels) {
        const Position from{at.image, vertical.source(at.y, i), horizontal.source(at.x, j)};
        copy_runs(input.contains(from.y, from.x) ? inputs + input.offset(from) : nullptr,
                  horizontal.stride * input.pixel_stride, to, stride, pixels, taps * channels);
      }
    }
    row += pixels;
  }
}

void panel_epilogue(const Layer& layer, const Addresses& addresses, const Block& block, int first, int columns,
                    const float* acc, int width) {
  const Epilogue epilogue(layer, addresses);
  const Images output = layer.output;
  Position at = output.position(block.first_row);
  for (int row = block.rows; row > 0; --row, output.advance(at), acc += width) {
    for (int i = 0; i < columns; i += kLanes) epilogue(load(acc + i), at, first + i, columns - i);
  }
}

}  // namespace
}  // namespace gsttorch::plan::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gsttorch::plan::cpu {

HWY_EXPORT(im2col);
HWY_EXPORT(panel_epilogue);

namespace {

class DenseConvolution {
 public:
  DenseConvolution(const Step& step, const Convolution& convolution)
      : layer_(step, convolution),
        inputs_(layer_.input.channels / convolution.groups),
        outputs_(layer_.output.channels / convolution.groups) {
    const int taps = layer_.window.taps();
    const std::span<const float> weights = convolution.weight->values;
    const std::size_t per_group = weights.size() / convolution.groups;
    for (std::size_t first = 0; first < weights.size(); first += per_group)
      groups_.emplace_back(to_tap_major(weights.subspan(first, per_group), inputs_, taps), taps * inputs_, outputs_);
    const auto& [y, x] = layer_.window;
    reads_in_place_ = taps == 1 && y.stride == 1 && x.stride == 1 && y.padding == 0 && x.padding == 0 &&
                      layer_.input.has_uniform_stride();
  }

  void run(const Addresses& addresses, ThreadPool& threads) const {
    const PackedWeights& first = groups_.front();
    const Partition blocks(layer_.output.size(), kMaxRows, first.panels(), threads.size());
    const std::size_t scratch = kMaxRows * (first.panel_width() + (reads_in_place_ ? 0 : im2col_stride()));
    threads.parallel_for(blocks.size(), scratch, [&](int task, float* memory) {
      for (int group = 0; group < std::ssize(groups_); ++group) run_block(addresses, group, blocks[task], memory);
    });
  }

 private:
  static constexpr int kMaxRows = 48;

  std::ptrdiff_t im2col_stride() const { return round_up_to_vectors(groups_.front().depth()) + kMaxLanes; }

  void run_block(const Addresses& addresses, int group, const Block& block, float* acc) const {
    const PackedWeights& weights = groups_[group];
    const float* rows = addresses.inputs[0] + group * inputs_;
    const std::ptrdiff_t stride = reads_in_place_ ? layer_.input.pixel_stride : im2col_stride();
    if (reads_in_place_) {
      rows += block.first_row * stride;
    } else {
      float* gathered = acc + kMaxRows * weights.panel_width();
      HWY_DYNAMIC_DISPATCH(im2col)(layer_, rows, inputs_, block, gathered, stride);
      rows = gathered;
    }
    for (int panel = block.first_panel; panel < block.end_panel; ++panel) {
      weights.multiply(rows, stride, block.rows, panel, acc);
      const int width = weights.panel_width();
      HWY_DYNAMIC_DISPATCH(panel_epilogue)
      (layer_, addresses, block, group * outputs_ + panel * width, weights.columns_in(panel), acc, width);
    }
  }

  Layer layer_;
  int inputs_;  // Channels per group, as is outputs_.
  int outputs_;
  std::vector<PackedWeights> groups_;
  bool reads_in_place_ = false;
};

}  // namespace

Kernel convolution(const Step& step, const Convolution& convolution) {
  return std::bind_front(&DenseConvolution::run, std::make_shared<const DenseConvolution>(step, convolution));
}

}  // namespace gsttorch::plan::cpu
#endif
