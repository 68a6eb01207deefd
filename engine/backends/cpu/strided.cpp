// Fused elementwise operations, softmax, weighted sums and resampling on strided tensors. A tile that is not contiguous
// is gathered into scratch memory, processed with SIMD, and scattered to the output.
#include <algorithm>

#include "engine/backends/cpu/tiles.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/backends/cpu/strided.cpp"
#include <hwy/foreach_target.h>

#include "engine/backends/cpu/vectors.hpp"

HWY_BEFORE_NAMESPACE();
namespace gsttorch::plan::cpu::HWY_NAMESPACE {
namespace {

// Copies two rows into one, value by value, as a channel shuffle does.
HWY_INLINE void interleave(const float* even, const float* odd, float* to, int length) {
  for (int first = 0; first < length; first += kLanes) {
    const std::ptrdiff_t i = std::min(first, length - kLanes);
    hn::StoreInterleaved2(load(even + i), load(odd + i), Floats(), to + 2 * i);
  }
}

void copy_tile(const Tile& tile, const float* from, Spacing source, float* to, Spacing target) {
  const int length = tile.length;
  if (tile.rows == 2 && source.value == 1 && target.value == 2 && target.row == 1 && length >= kLanes)
    return interleave(from, from + source.row, to, length);
  for (int row = tile.rows; row > 0; --row, from += source.row, to += target.row) {
    if (target.value == 1 && source.value == 1 && length >= kLanes) {
      for (int i = 0; i < length - kLanes; i += kLanes) store(load(from + i), to + i);
      store(load(from + length - kLanes), to + length - kLanes);
    } else if (target.value == 1 && source.value == 0) {
      each_vector(length, [&, value = broadcast(*from)](int i, int count)
                              GSTTORCH_INLINE_LAMBDA { store(value, to + i, count); });
    } else {
#pragma GCC unroll 4
      for (int i = 0; i < length; ++i) to[i * target.value] = from[i * source.value];
    }
  }
}

// The tile's values of one input, side by side. They are copied to `scratch` only if they are not so already.
const float* dense(const Tile& tile, const float* tensor, int entry, float* scratch) {
  const float* from = tensor + tile.starts[entry];
  if (tile.is_dense(tile.spacings[entry])) return from;
  copy_tile(tile, from, tile.spacings[entry], scratch, {1, tile.length});
  return scratch;
}

void scatter(const Tile& tile, const float* values, float* tensor) {
  copy_tile(tile, values, {1, tile.length}, tensor + tile.starts[kOutputEntry], tile.spacings[kOutputEntry]);
}

HWY_INLINE Vector tanh_of(Vector x) {
  const Vector size = hn::Abs(x);
  const Vector power = exp_of(hn::Mul(size, broadcast(-2)));
  const Vector far = hn::Div(hn::Sub(broadcast(1), power), hn::Add(broadcast(1), power));
  // That form cancels near zero, where three terms of the series are enough.
  const Vector square = hn::Mul(x, x);
  const Vector terms = hn::MulAdd(square, broadcast(2.F / 15), broadcast(-1.F / 3));
  const Vector near = hn::MulAdd(hn::Mul(size, square), terms, size);
  return hn::CopySign(hn::IfThenElse(hn::Lt(size, broadcast(0.125F)), near, far), x);
}

// max(x, 0) + log(1 + u) for u = exp(-|x|). The logarithm is the series of 2 * atanh(u / (2 + u)).
HWY_INLINE Vector softplus_of(Vector x) {
  const Vector power = exp_ignoring_nan(hn::Neg(hn::Abs(x)));
  const Vector ratio = hn::Div(power, hn::Add(power, broadcast(2)));
  const Vector square = hn::Mul(ratio, ratio);
  Vector sum = broadcast(2.F / 13);
  for (const float odd : {11.F, 9.F, 7.F, 5.F, 3.F, 1.F}) sum = hn::MulAdd(sum, square, broadcast(2 / odd));
  return hn::MulAdd(sum, ratio, clamp_min(x, broadcast(0)));
}

HWY_INLINE Vector mish_of(Vector x) {
  const Vector power = exp_ignoring_nan(hn::Min(x, broadcast(20)));
  const Vector product = hn::Mul(power, hn::Add(power, broadcast(2)));
  return hn::Mul(x, hn::Div(product, hn::Add(product, broadcast(2))));
}

// The memory of one elementwise step. `to` may be `from`.
struct StepMemory {
  const float* from;
  const float* operands;  // Null if the operand is a number.
  float* to;
  int size;
};

void apply_step(const ElementwiseStep& step, StepMemory memory) {
  const auto unary = [&](const auto& function) HWY_ATTR {
    each_vector(memory.size, [&, memory](int i, int count) GSTTORCH_INLINE_LAMBDA {
      store(function(load(memory.from + i, count)), memory.to + i, count);
    });
  };
  const auto binary = [&](const auto& function) HWY_ATTR {
    each_vector(memory.size, [&, memory, number = broadcast(step.number)](int i, int count) GSTTORCH_INLINE_LAMBDA {
      const Vector operand = memory.operands != nullptr ? load(memory.operands + i, count) : number;
      store(function(load(memory.from + i, count), operand), memory.to + i, count);
    });
  };
  switch (step.what) {
    case Arithmetic::add:
      return binary([](Vector a, Vector b) HWY_ATTR { return hn::Add(a, b); });
    case Arithmetic::subtract:
      return binary([](Vector a, Vector b) HWY_ATTR { return hn::Sub(a, b); });
    case Arithmetic::reverse_subtract:
      return binary([](Vector a, Vector b) HWY_ATTR { return hn::Sub(b, a); });
    case Arithmetic::multiply:
      return binary([](Vector a, Vector b) HWY_ATTR { return hn::Mul(a, b); });
    case Arithmetic::divide:
      return binary([](Vector a, Vector b) HWY_ATTR { return hn::Div(a, b); });
    case Arithmetic::reverse_divide:
      return binary([](Vector a, Vector b) HWY_ATTR { return hn::Div(b, a); });
    case Arithmetic::clamp_min:
      return binary([](Vector a, Vector b) HWY_ATTR { return clamp_min(a, b); });
    case Arithmetic::clamp_max:
      return binary([](Vector a, Vector b) HWY_ATTR { return clamp_max(a, b); });
    case Arithmetic::maximum:
      return binary([](Vector a, Vector b) HWY_ATTR { return with_nan_of(b, clamp_min(a, b)); });
    case Arithmetic::minimum:
      return binary([](Vector a, Vector b) HWY_ATTR { return with_nan_of(b, clamp_max(a, b)); });
    case Arithmetic::leaky:
      return binary([](Vector a, Vector b) HWY_ATTR { return leaky_of(a, b); });
    case Arithmetic::abs:
      return unary([](Vector x) HWY_ATTR { return hn::Abs(x); });
    case Arithmetic::square:
      return unary([](Vector x) HWY_ATTR { return hn::Mul(x, x); });
    case Arithmetic::sqrt:
      return unary([](Vector x) HWY_ATTR { return hn::Sqrt(x); });
    case Arithmetic::erf:
      return unary([](Vector x) HWY_ATTR { return erf_of(x); });
    case Arithmetic::tanh:
      return unary([](Vector x) HWY_ATTR { return tanh_of(x); });
    case Arithmetic::softplus:
      return unary([](Vector x) HWY_ATTR { return softplus_of(x); });
    case Arithmetic::mish:
      return unary([](Vector x) HWY_ATTR { return mish_of(x); });
    case Arithmetic::exp:
      return unary([](Vector x) HWY_ATTR { return exp_of(x); });
    case Arithmetic::sigmoid:
      return unary([](Vector x) HWY_ATTR { return sigmoid_of(x); });
    case Arithmetic::silu:
      return unary([](Vector x) HWY_ATTR { return silu_of(x); });
    case Arithmetic::gelu:
      return unary([](Vector x) HWY_ATTR { return gelu_of(x); });
    case Arithmetic::log:  // Models take these three only of a few coordinates.
    case Arithmetic::sin:
    case Arithmetic::cos:
      for (int i = 0; i < memory.size; ++i) memory.to[i] = apply(step.what, memory.from[i], 0);
      return;
    case Arithmetic::hard_swish:
      return unary([](Vector x) HWY_ATTR { return hard_swish_of(x); });
  }
}

// `scratch` has room for two tiles.
void elementwise_tile(const FusedElementwise& fused, const Addresses& addresses, const Tile& tile, float* scratch) {
  float* const output = addresses.output + tile.starts[kOutputEntry];
  const Spacing target = tile.spacings[kOutputEntry];
  if (fused.steps.empty())
    return copy_tile(tile, addresses.inputs[0] + tile.starts[0], tile.spacings[0], output, target);
  float* const values = tile.is_dense(target) ? output : scratch;
  const float* from = dense(tile, addresses.inputs[0], 0, values);
  for (const ElementwiseStep& step : fused.steps) {
    const float* operands = step.input < 0 ? nullptr
                                           : dense(tile, addresses.inputs[step.input], step.input,
                                                   scratch + round_up_to_vectors(tile.size()));
    apply_step(step, {from, operands, values, tile.size()});
    from = values;
  }
  if (values != output) scatter(tile, values, addresses.output);
}

// Each SIMD lane computes its own softmax, over `count` values that are `pitch` apart.
void softmax_in_place(float* values, int count, std::ptrdiff_t pitch) {
  const auto at = [&](int i) { return values + i * pitch; };
  Vector maximum = load(values);
  for (int i = 1; i < count; ++i) maximum = hn::Max(maximum, load(at(i)));
  Vector total = broadcast(0);
  for (int i = 0; i < count; ++i) {
    const Vector power = exp_of(hn::Sub(load(at(i)), maximum));
    store(power, at(i));
    total = hn::Add(total, power);
  }
  const Vector scale = hn::Div(broadcast(1), total);
  for (int i = 0; i < count; ++i) store(hn::Mul(load(at(i)), scale), at(i));
}

// `scratch` has room for a tile at each index of the reduced dimension.
void reduce_tile(const Step& step, const Addresses& addresses, const Tile& tile, float* scratch) {
  const auto& reduce = std::get<Reduce>(step.operation);
  const auto count = static_cast<int>(step.inputs[0].shape[reduce.dimension]);
  const std::ptrdiff_t pitch = round_up_to_vectors(tile.size());
  for (int i = 0; i < count; ++i) {
    const float* input = addresses.inputs[0] + tile.starts[0] + i * step.inputs[0].strides[reduce.dimension];
    copy_tile(tile, input, tile.spacings[0], scratch + i * pitch, {1, tile.length});
  }
  for (float* lanes = scratch; lanes < scratch + tile.size(); lanes += kLanes) {
    if (reduce.softmax) softmax_in_place(lanes, count, pitch);
    if (!reduce.weights) continue;
    Vector sum = broadcast(0);
    for (int i = 0; i < count; ++i)
      sum = hn::MulAdd(load(lanes + i * pitch), broadcast(reduce.weights->values[i]), sum);
    store(sum, lanes);
  }
  for (int i = 0; i < step.output.shape[reduce.dimension]; ++i)
    scatter(tile, scratch + i * pitch, addresses.output + i * step.output.strides[reduce.dimension]);
}

void softmax_lines(const Addresses& addresses, const Tile& tile, int length) {
  const auto offset = [&](int entry, int row, int i) {
    return tile.starts[entry] + row * tile.spacings[entry].row + i * tile.spacings[entry].value;
  };
  for (int row = 0; row < tile.rows; ++row) {
    for (int i = 0; i < tile.length; ++i)
      softmax_line(addresses.inputs[0] + offset(0, row, i), addresses.output + offset(kOutputEntry, row, i), length);
  }
}

// `scratch` has room for two tiles.
void resample_tile(const Step& step, const Addresses& addresses, const Tile& tile, float* scratch) {
  const auto& resample = std::get<Resample>(step.operation);
  const int dimension = resample.dimension;
  const int taps = resample.taps();
  float* const gathered = scratch + round_up_to_vectors(tile.size());
  const auto values_at = [&](std::int64_t entry) HWY_ATTR -> const float* {
    const auto source = static_cast<int>(resample.sources->values[entry]);
    if (source != Resample::kOutside)
      return dense(tile, addresses.inputs[0] + source * step.inputs[0].strides[dimension], 0, gathered);
    std::fill_n(gathered, tile.size(), resample.fill);
    return gathered;
  };
  for (std::int64_t index = 0; index < step.output.shape[dimension]; ++index) {
    float* const output = addresses.output + index * step.output.strides[dimension];
    const bool is_in_place = tile.is_dense(tile.spacings[kOutputEntry]);
    float* const sums = is_in_place ? output + tile.starts[kOutputEntry] : scratch;
    for (int tap = 0; tap < taps; ++tap) {
      const float* const values = values_at(index * taps + tap);
      const Vector weight = broadcast(resample.weights->values[index * taps + tap]);
      each_vector(tile.size(), [&](int i, int count) GSTTORCH_INLINE_LAMBDA {
        store(hn::MulAdd(load(values + i, count), weight, tap == 0 ? broadcast(0) : load(sums + i, count)), sums + i,
              count);
      });
    }
    if (!is_in_place) scatter(tile, sums, output);
  }
}

}  // namespace
}  // namespace gsttorch::plan::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gsttorch::plan::cpu {

HWY_EXPORT(elementwise_tile);
HWY_EXPORT(reduce_tile);
HWY_EXPORT(softmax_lines);
HWY_EXPORT(resample_tile);

namespace {

// Two tiles of this many values stay in the L1 cache, beside their sources.
constexpr int kTileValues = 2048;

}  // namespace

Kernel elementwise(const Step& step, const FusedElementwise& fused) {
  return [tiles = StridedTiles(step, kTileValues), fused](const Addresses& addresses, ThreadPool& threads) {
    tiles.parallel_for(threads, 2 * kTileValues, [&](const Tile& tile, float* scratch) {
      HWY_DYNAMIC_DISPATCH(elementwise_tile)(fused, addresses, tile, scratch);
    });
  };
}

Kernel reduction(const Step& step, const Reduce& reduce) {
  const int dimension = reduce.dimension;
  const auto length = static_cast<int>(step.inputs[0].shape[dimension]);
  const auto capacity = static_cast<int>(round_up_to_vectors(ceil_div(kTileValues, length)));
  const StridedTiles tiles(step, capacity, dimension);
  if (!reduce.weights && length >= 2 * kMaxLanes && step.inputs[0].strides[dimension] == 1 &&
      step.output.strides[dimension] == 1) {
    return [tiles, length](const Addresses& addresses, ThreadPool& threads) {
      tiles.parallel_for(threads, 0, [&](const Tile& tile, float* /*scratch*/) {
        HWY_DYNAMIC_DISPATCH(softmax_lines)(addresses, tile, length);
      });
    };
  }
  return [tiles, step, values = capacity * length](const Addresses& addresses, ThreadPool& threads) {
    tiles.parallel_for(threads, values, [&](const Tile& tile, float* scratch) {
      HWY_DYNAMIC_DISPATCH(reduce_tile)(step, addresses, tile, scratch);
    });
  };
}

// Its tiles are smaller, since each has the whole of the resampled dimension and must still be one of many tasks.
Kernel resampling(const Step& step, const Resample& resample) {
  constexpr int kValues = kTileValues / 4;
  return
      [tiles = StridedTiles(step, kValues, resample.dimension), step](const Addresses& addresses, ThreadPool& threads) {
        tiles.parallel_for(threads, 2 * kValues, [&](const Tile& tile, float* scratch) {
          HWY_DYNAMIC_DISPATCH(resample_tile)(step, addresses, tile, scratch);
        });
      };
}

}  // namespace gsttorch::plan::cpu
#endif
