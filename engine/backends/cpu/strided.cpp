// Fused elementwise operations, softmax and weighted sums on strided tensors. Each row is gathered into contiguous
// scratch memory, processed with SIMD, and scattered to the output.
#include "engine/backends/cpu/rows.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/backends/cpu/strided.cpp"
#include <hwy/foreach_target.h>

#include "engine/backends/cpu/vectors.hpp"

HWY_BEFORE_NAMESPACE();
namespace gsttorch::plan::cpu::HWY_NAMESPACE {
namespace {

void copy_values(const float* from, std::int64_t from_stride, float* to, std::int64_t to_stride, int count) {
  if (from_stride == 1 && to_stride == 1) {
    for (int i = 0; i < count; i += kLanes) store(load(from + i, count - i), to + i, count - i);
  } else {
    for (int i = 0; i < count; ++i) to[i * to_stride] = from[i * from_stride];
  }
}

HWY_INLINE Vector applied(Arithmetic what, Vector value, Vector operand) {
  switch (what) {
    case Arithmetic::add:
      return hn::Add(value, operand);
    case Arithmetic::subtract:
      return hn::Sub(value, operand);
    case Arithmetic::reverse_subtract:
      return hn::Sub(operand, value);
    case Arithmetic::multiply:
      return hn::Mul(value, operand);
    case Arithmetic::divide:
      return hn::Div(value, operand);
    case Arithmetic::reverse_divide:
      return hn::Div(operand, value);
    case Arithmetic::clamp_min:
      return clamp_min(value, operand);
    case Arithmetic::clamp_max:
      return clamp_max(value, operand);
    case Arithmetic::leaky:
      return hn::IfThenElse(hn::Lt(value, broadcast(0)), hn::Mul(value, operand), value);
    case Arithmetic::square:
      return hn::Mul(value, value);
    case Arithmetic::exp:
      return exp_of(value);
    case Arithmetic::sigmoid:
      return hn::Div(broadcast(1), hn::Add(exp_of(hn::Neg(value)), broadcast(1)));
    case Arithmetic::silu:
      return silu_of(value);
    case Arithmetic::hard_swish:
      break;
  }
  return hn::Div(hn::Mul(value, clamp_max(clamp_min(hn::Add(value, broadcast(3)), broadcast(0)), broadcast(6))),
                 broadcast(6));
}

// `values` is scratch memory for two rows.
void elementwise_row(const FusedElementwise& fused, const Addresses& addresses, const Row& row, float* values) {
  const auto input = [&](int i) { return addresses.inputs[i] + row.starts[i]; };
  float* const output = addresses.output + row.starts.back();
  const int length = row.length;
  if (fused.steps.empty()) return copy_values(input(0), row.strides[0], output, row.strides.back(), length);
  float* const operands = values + StridedRows::kMaxLength;
  copy_values(input(0), row.strides[0], values, 1, length);
  for (const ElementwiseStep each : fused.steps) {
    if (each.input >= 0) copy_values(input(each.input), row.strides[each.input], operands, 1, length);
    for (int i = 0; i < length; i += kLanes)
      store(applied(each.what, load(values + i), each.input >= 0 ? load(operands + i) : broadcast(each.number)),
            values + i);
  }
  copy_values(values, 1, output, row.strides.back(), length);
}

// Each SIMD lane computes its own softmax, over `count` values that are one scratch row apart.
void softmax_in_place(float* values, int count) {
  const auto at = [&](int i) { return values + i * StridedRows::kMaxLength; };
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

// `values` is scratch memory with one row for each index of the reduced dimension.
void reduce_row(const Step& step, const Addresses& addresses, const Row& row, float* values) {
  const auto& reduce = std::get<Reduce>(step.operation);
  const auto count = static_cast<int>(step.inputs[0].shape[reduce.dimension]);
  const auto at = [&](int i) { return values + i * StridedRows::kMaxLength; };
  for (int i = 0; i < count; ++i) {
    const float* input = addresses.inputs[0] + row.starts[0] + i * step.inputs[0].strides[reduce.dimension];
    copy_values(input, row.strides[0], at(i), 1, row.length);
  }
  for (int start = 0; start < row.length; start += kLanes) {
    if (reduce.softmax) softmax_in_place(values + start, count);
    if (!reduce.weights) continue;
    Vector sum = broadcast(0);
    for (int i = 0; i < count; ++i) sum = hn::MulAdd(load(at(i) + start), broadcast(reduce.weights->values[i]), sum);
    store(sum, values + start);
  }
  for (int i = 0; i < step.output.shape[reduce.dimension]; ++i) {
    float* output = addresses.output + row.starts.back() + i * step.output.strides[reduce.dimension];
    copy_values(at(i), 1, output, row.strides.back(), row.length);
  }
}

}  // namespace
}  // namespace gsttorch::plan::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gsttorch::plan::cpu {

HWY_EXPORT(elementwise_row);
HWY_EXPORT(reduce_row);

Kernel elementwise(const Step& step, const FusedElementwise& fused) {
  return [rows = StridedRows(step), fused](const Addresses& addresses, ThreadPool& threads) {
    rows.parallel_for(threads, 2 * StridedRows::kMaxLength, [&](const Row& row, float* scratch) {
      HWY_DYNAMIC_DISPATCH(elementwise_row)(fused, addresses, row, scratch);
    });
  };
}

Kernel reduction(const Step& step, const Reduce& reduce) {
  const std::size_t scratch_size = step.inputs[0].shape[reduce.dimension] * StridedRows::kMaxLength;
  return [rows = StridedRows(step, reduce.dimension), step, scratch_size](const Addresses& addresses,
                                                                          ThreadPool& threads) {
    rows.parallel_for(threads, scratch_size, [&](const Row& row, float* scratch) {
      HWY_DYNAMIC_DISPATCH(reduce_row)(step, addresses, row, scratch);
    });
  };
}

}  // namespace gsttorch::plan::cpu
#endif
