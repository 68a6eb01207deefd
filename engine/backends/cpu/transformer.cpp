// Layer norm and attention. Attention is two GEMMs and a softmax on a block of queries that stays in the cache.
#include <algorithm>
#include <cmath>

#include "cuda/portable/grid_sampling.hpp"
#include "engine/backends/cpu/gemm.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/backends/cpu/transformer.cpp"
#include <hwy/foreach_target.h>

#include "engine/backends/cpu/vectors.hpp"

HWY_BEFORE_NAMESPACE();
namespace gsttorch::plan::cpu::HWY_NAMESPACE {
namespace {

void normalise_row(const LayerNorm& norm, const float* from, float* to, int length) {
  const auto mean_of = [&](Vector sums) GSTTORCH_INLINE_LAMBDA {
    return hn::Div(hn::SumOfLanes(Floats(), sums), broadcast(static_cast<float>(length)));
  };
  Vector sums = broadcast(0);
  each_vector(length, [&](int i, int count) GSTTORCH_INLINE_LAMBDA { sums = hn::Add(sums, load(from + i, count)); });
  const Vector mean = mean_of(sums);
  sums = broadcast(0);
  each_vector(length, [&](int i, int count) GSTTORCH_INLINE_LAMBDA {
    const Vector apart = hn::IfThenElseZero(hn::FirstN(Floats(), count), hn::Sub(load(from + i, count), mean));
    sums = hn::MulAdd(apart, apart, sums);
  });
  const Vector gain = hn::Div(broadcast(1), hn::Sqrt(hn::Add(mean_of(sums), broadcast(norm.epsilon))));
  each_vector(length, [&](int i, int count) GSTTORCH_INLINE_LAMBDA {
    const Vector unit = hn::Mul(hn::Sub(load(from + i, count), mean), gain);
    store(hn::MulAdd(unit, load(&norm.scale->values[i], count), load(&norm.shift->values[i], count)), to + i, count);
  });
}

// `mask` may be null.
void weigh_scores(float* scores, int length, const float* mask, std::ptrdiff_t mask_stride) {
  if (mask != nullptr) {
    for (int i = 0; i < length; ++i) scores[i] += mask[i * mask_stride];
    if (std::all_of(scores, scores + length, [](float score) { return score == -INFINITY; })) {
      std::fill_n(scores, length, 0.F);
      return;
    }
  }
  softmax_line(scores, scores, length);
}

void add_scaled(const float* from, float weight, float* to, int length) {
  each_vector(length, [&](int i, int count) GSTTORCH_INLINE_LAMBDA {
    store(hn::MulAdd(load(from + i, count), broadcast(weight), load(to + i, count)), to + i, count);
  });
}

}  // namespace
}  // namespace gsttorch::plan::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gsttorch::plan::cpu {

HWY_EXPORT(normalise_row);
HWY_EXPORT(weigh_scores);
HWY_EXPORT(add_scaled);

namespace {

constexpr int kQueryBlock = 48;

// The start of one head of one picture, in a tensor whose first dimensions are those two.
template <class T>
T* head_of(T* data, const View& view, int head) {
  return data + head / view.shape[1] * view.strides[0] + head % view.shape[1] * view.strides[1];
}

// A matrix of any strides, times a factor, as the B operand of a GEMM.
PackedWeights packed(const float* from, const Shape& shape, const Shape& strides, float factor, float* scratch) {
  for (std::int64_t row = 0; row < shape[0]; ++row) {
    for (std::int64_t column = 0; column < shape[1]; ++column)
      scratch[row * shape[1] + column] = from[row * strides[0] + column * strides[1]] * factor;
  }
  return {{scratch, static_cast<std::size_t>(count_of(shape))}, static_cast<int>(shape[0]), static_cast<int>(shape[1])};
}

void multiply_whole(const Rows& rows, const PackedWeights& weights, float* to, std::ptrdiff_t stride) {
  for (int panel = 0; panel < weights.panels(); ++panel)
    weights.multiply(rows, panel, {to + std::ptrdiff_t{panel} * weights.panel_width(), stride});
}

// The queries from `first` to `end` of one head.
void attend(const Step& step, const Addresses& at, int head, int first, int end, float* scratch) {
  const View& query = step.inputs[0];
  const View& key = step.inputs[1];
  const View& value = step.inputs[2];
  const PackedWeights keys = packed(head_of(at.inputs[1], key, head), {key.shape[3], key.shape[2]}, {1, key.strides[2]},
                                    std::get<Attention>(step.operation).scale, scratch);
  const PackedWeights values =
      packed(head_of(at.inputs[2], value, head), {value.shape[2], value.shape[3]}, {value.strides[2], 1}, 1, scratch);
  const std::ptrdiff_t score_pitch = round_up_to_vectors(key.shape[2]);
  const std::ptrdiff_t sum_pitch = round_up_to_vectors(value.shape[3]);
  float* const sums = scratch + kQueryBlock * score_pitch;
  for (; first < end; first += kQueryBlock) {
    const int count = std::min(kQueryBlock, end - first);
    multiply_whole({head_of(at.inputs[0], query, head) + first * query.strides[2], query.strides[2], count}, keys,
                   scratch, score_pitch);
    const View* mask = step.inputs.size() > 3 ? &step.inputs[3] : nullptr;
    for (int i = 0; i < count; ++i) {
      const float* row =
          mask != nullptr ? head_of(at.inputs[3], *mask, head) + (first + i) * mask->strides[2] : nullptr;
      HWY_DYNAMIC_DISPATCH(weigh_scores)
      (scratch + i * score_pitch, static_cast<int>(key.shape[2]), row, mask != nullptr ? mask->strides[3] : 0);
    }
    multiply_whole({scratch, score_pitch, count}, values, sums, sum_pitch);
    float* const output = head_of(at.output, step.output, head);
    for (int i = 0; i < count; ++i)
      std::copy_n(sums + i * sum_pitch, value.shape[3], output + (first + i) * step.output.strides[2]);
  }
}

void sample_points(const Step& step, const Addresses& at, int head, std::int64_t query) {
  const bool aligns_corners = std::get<DeformableAttention>(step.operation).aligns_corners;
  const auto row_of = [&](std::size_t input) {
    return head_of(at.inputs.at(input), step.inputs[input], head) + query * step.inputs[input].strides[2];
  };
  const View& maps = step.inputs[0];
  const auto channels = static_cast<int>(maps.shape[4]);
  float* const sums = head_of(at.output, step.output, head) + query * step.output.strides[2];
  step.inputs.size() > 3 ? std::copy_n(row_of(3), channels, sums) : std::fill_n(sums, channels, 0.F);
  const float* const map = head_of(at.inputs[0], maps, head);
  for (std::int64_t i = 0; i < step.inputs[2].shape[3]; ++i) {
    const float* point = row_of(1) + i * step.inputs[1].strides[3];
    const GridTaps x = grid_taps(point[0], static_cast<int>(maps.shape[3]), aligns_corners);
    const GridTaps y = grid_taps(point[step.inputs[1].strides[4]], static_cast<int>(maps.shape[2]), aligns_corners);
    const float weight = row_of(2)[i * step.inputs[2].strides[3]];
    for (int corner = 0; corner < 4; ++corner) {
      HWY_DYNAMIC_DISPATCH(add_scaled)
      (map + y.indices[corner / 2] * maps.strides[2] + x.indices[corner % 2] * maps.strides[3],
       weight * y.weights[corner / 2] * x.weights[corner % 2], sums, channels);
    }
  }
}

}  // namespace

Kernel layer_norm(const Step& step, const LayerNorm& norm) {
  constexpr int kRows = 32;
  return
      [input = Images(step.inputs[0]), output = Images(step.output), norm](const Addresses& at, ThreadPool& threads) {
        threads.parallel_for(ceil_div(output.size(), kRows), 0, [&](int task, float* /*scratch*/) {
          for (int row = task * kRows; row < std::min((task + 1) * kRows, output.size()); ++row) {
            const Position pixel = output.position(row);
            HWY_DYNAMIC_DISPATCH(normalise_row)
            (norm, at.inputs[0] + input.offset(pixel), at.output + output.offset(pixel), output.channels);
          }
        });
      };
}

// Each task packs its head's keys and values, so a head is split only if there are more threads than heads.
Kernel attention(const Step& step, const Attention& /*attention*/) {
  const Shape& shape = step.output.shape;
  const Shape& keys = step.inputs[1].shape;
  const std::size_t scratch = std::max(keys[2] * std::max(keys[3], shape[3]),
                                       kQueryBlock * (round_up_to_vectors(keys[2]) + round_up_to_vectors(shape[3])));
  const auto heads = static_cast<int>(shape[0] * shape[1]);
  const auto queries = static_cast<int>(shape[2]);
  return [=](const Addresses& at, ThreadPool& threads) {
    const int parts = std::min(ceil_div(threads.size(), heads), ceil_div(queries, kQueryBlock));
    threads.parallel_for(heads * parts, scratch, [&](int task, float* memory) {
      const int part = task % parts;
      attend(step, at, task / parts, queries * part / parts, queries * (part + 1) / parts, memory);
    });
  };
}

Kernel deformable_attention(const Step& step, const DeformableAttention& /*attention*/) {
  return [step](const Addresses& at, ThreadPool& threads) {
    const Shape& shape = step.output.shape;
    threads.parallel_for(static_cast<int>(shape[0] * shape[1]), 0, [&](int head, float* /*scratch*/) {
      for (std::int64_t query = 0; query < shape[2]; ++query) sample_points(step, at, head, query);
    });
  };
}

}  // namespace gsttorch::plan::cpu
#endif
