// Fused elementwise operations, reductions and resampling on strided tensors. In the elementwise kernel, each thread
// interprets the list of steps on a vector of eight elements along one dimension. The resampling kernel has the same
// vectors. In the reduction kernel, each thread reduces one whole line. Loads and stores are vectorised where the
// elements are contiguous and aligned.
#include <math_constants.h>

#include <algorithm>
#include <numeric>

#include "cuda/operators/device_common.hpp"
#include "cuda/operators/strided.hpp"

namespace gsttorch::cuda {
namespace {

constexpr int kStridedThreads = 256;
constexpr int kVectorWidth = 8;

using Vector = Floats<kVectorWidth>;
using Coordinates = std::array<int, kMaxRank>;

struct alignas(16) AlignedFloat4 {
  Floats<4> values;
};

struct Operand {
  void* data;
  Coordinates strides;  // In the order of the ThreadMap's axes.
  int step;             // The stride between the elements of a vector.
  bool is_half;
  bool is_vectorized;

  __device__ int offset(const Coordinates& at) const {
    int sum = 0;
#pragma unroll
    for (int i = 0; i < kMaxRank; ++i) sum += at[i] * strides[i];
    return sum;
  }

  // Elements beyond `count` repeat the last valid one.
  __device__ Vector load(int start, int count) const {
    Vector vector;
    const auto fill = [&](const auto& value) {
#pragma unroll
      for (int i = 0; i < kVectorWidth; ++i) vector[i] = value(i);
    };
    const auto* halves = static_cast<const __half*>(data) + start;
    const auto* floats = static_cast<const float*>(data) + start;
    if (is_vectorized && is_half) {
      fill([packed = Halves<kVectorWidth>::load(halves)](int i) { return packed[i]; });
    } else if (is_vectorized) {
      const auto* quads = reinterpret_cast<const AlignedFloat4*>(floats);
      fill([both = std::array{quads[0], quads[1]}](int i) { return both[i / 4].values[i % 4]; });
    } else if (is_half) {
      fill([&](int i) { return __half2float(halves[min(i, count - 1) * step]); });
    } else {
      fill([&](int i) { return floats[min(i, count - 1) * step]; });
    }
    return vector;
  }

  __device__ void store(int at, float value) const {
    if (is_half) {
      static_cast<__half*>(data)[at] = __float2half(value);
    } else {
      static_cast<float*>(data)[at] = value;
    }
  }

  __device__ void store(int start, int count, const Vector& vector) const {
    if (is_vectorized && is_half) {
      Halves<kVectorWidth>::from_floats(vector.data()).store(static_cast<__half*>(data) + start);
    } else if (is_vectorized) {
      auto* quads = reinterpret_cast<AlignedFloat4*>(static_cast<float*>(data) + start);
      quads[0] = {{vector[0], vector[1], vector[2], vector[3]}};
      quads[1] = {{vector[4], vector[5], vector[6], vector[7]}};
    } else {
#pragma unroll
      for (int i = 0; i < kVectorWidth; ++i) {
        if (i < count) store(start + i * step, vector[i]);
      }
    }
  }
};

// Maps a thread's index to tensor coordinates. The first axis varies fastest.
struct ThreadMap {
  std::array<FastDivmod, kMaxRank> extents;
  int threads = 1;
  int vector_axis = 0;  // The axis along which vectors lie.
  int length = 0;       // The length of that axis, in elements.

  __device__ bool locate(Coordinates& at) const {
    int index = static_cast<int>(blockIdx.x * kStridedThreads + threadIdx.x);
    if (index >= threads) return false;
#pragma unroll
    for (int i = 0; i < kMaxRank; ++i) at[i] = extents[i].divmod(index);
    return true;
  }

  // The last vector along the axis may be shorter than the others.
  __device__ int vector_length(const Coordinates& at) const {
    int count = kVectorWidth;
#pragma unroll
    for (int i = 0; i < kMaxRank; ++i)
      count = i == vector_axis ? min(kVectorWidth, length - at[i] * kVectorWidth) : count;
    return count;
  }
};

struct ElementwiseArguments {
  ThreadMap thread_map;
  Operand output;
  std::array<Operand, kMaxElementwiseInputs> inputs;
  std::array<ElementwiseStep, kMaxElementwiseSteps> steps;
  int step_count;
};

// Branches on the operation once for the whole vector.
template <Arithmetic... Candidates>
__device__ void apply_one_of(Arithmetic what, Vector& vector, const Vector& operands) {
  const auto apply_to_vector = [&](Arithmetic known) {
#pragma unroll
    for (int i = 0; i < kVectorWidth; ++i) vector[i] = apply(known, vector[i], operands[i]);
    return true;
  };
  static_cast<void>(((what == Candidates && apply_to_vector(Candidates)) || ...));
}

__global__ void __launch_bounds__(kStridedThreads) elementwise_kernel(const __grid_constant__ ElementwiseArguments p) {
  Coordinates at;
  const bool has_work = p.thread_map.locate(at);
  wait_for_previous_kernel();
  if (!has_work) return;
  const int count = p.thread_map.vector_length(at);

  Vector vector = p.inputs[0].load(p.inputs[0].offset(at), count);
#pragma unroll 1
  for (int i = 0; i < p.step_count; ++i) {
    const auto [what, input, n] = p.steps[i];
    const Vector operands =
        input < 0 ? Vector{n, n, n, n, n, n, n, n} : p.inputs[input].load(p.inputs[input].offset(at), count);
    using enum Arithmetic;
    apply_one_of<sigmoid, add, multiply, subtract, reverse_subtract, divide, reverse_divide, clamp_min, clamp_max,
                 leaky, square, exp, silu, hard_swish, maximum, minimum, abs, sqrt, erf, tanh, softplus, mish, gelu,
                 log, sin, cos>(what, vector, operands);
  }
  p.output.store(p.output.offset(at), count, vector);
}

struct ReduceArguments {
  ThreadMap thread_map;
  Operand output;
  Operand input;
  bool softmax;
  const float* weights;
};

__global__ void __launch_bounds__(kStridedThreads) reduce_kernel(const __grid_constant__ ReduceArguments p) {
  Coordinates at;
  const bool has_work = p.thread_map.locate(at);
  wait_for_previous_kernel();
  if (!has_work) return;
  const int from = p.input.offset(at);
  const int to = p.output.offset(at);
  const auto each = [&](const auto& visit) {
    for (int first = 0; first < p.thread_map.length; first += kVectorWidth) {
      const Vector vector = p.input.load(from + first * p.input.step, p.thread_map.length - first);
#pragma unroll
      for (int i = 0; i < kVectorWidth; ++i) {
        if (first + i < p.thread_map.length) visit(first + i, vector[i]);
      }
    }
  };
  float maximum = -CUDART_INF_F;
  if (p.softmax) each([&](int /*index*/, float value) { maximum = fmaxf(maximum, value); });
  float total = p.softmax ? 0 : 1;
  float sum = 0;
  each([&](int index, float value) {
    if (p.softmax) total += value = __expf(value - maximum);
    if (p.weights != nullptr) sum = fmaf(value, p.weights[index], sum);
  });
  if (p.weights != nullptr) {
    p.output.store(to, sum / total);
  } else {
    each([&](int index, float value) { p.output.store(to + index * p.output.step, __expf(value - maximum) / total); });
  }
}

struct ResampleArguments {
  ThreadMap thread_map;
  Operand output;
  Operand input;  // Its stride along the resampled axis is 0.
  int axis;       // In the order of the ThreadMap's axes.
  int source_stride;
  Resampling resampling;
};

__global__ void __launch_bounds__(kStridedThreads) resample_kernel(const __grid_constant__ ResampleArguments p) {
  Coordinates at;
  const bool has_work = p.thread_map.locate(at);
  wait_for_previous_kernel();
  if (!has_work) return;
  const int count = p.thread_map.vector_length(at);
  const int start = p.input.offset(at);
  int first = 0;
#pragma unroll
  for (int i = 0; i < kMaxRank; ++i) first = i == p.axis ? at[i] * p.resampling.taps : first;

  const float n = p.resampling.fill;
  Vector sums{};
  for (int entry = first; entry < first + p.resampling.taps; ++entry) {
    const int source = static_cast<int>(p.resampling.sources.get()[entry]);
    const float weight = p.resampling.weights.get()[entry];
    const Vector values =
        source < 0 ? Vector{n, n, n, n, n, n, n, n} : p.input.load(start + source * p.source_stride, count);
#pragma unroll
    for (int i = 0; i < kVectorWidth; ++i) sums[i] = fmaf(values[i], weight, sums[i]);
  }
  p.output.store(p.output.offset(at), count, sums);
}

bool is_vectorized(const Extents& shape, int along, const Strided& tensor) {
  const int alignment = tensor.is_half ? 8 : 4;
  for (int i = 0; i < std::ssize(shape); ++i) {
    if (i != along && shape[i] > 1 && tensor.strides[i] % alignment != 0) return false;
  }
  return tensor.strides[along] == 1 && shape[along] % kVectorWidth == 0 &&
         reinterpret_cast<std::uintptr_t>(tensor.data.get()) % 16 == 0;
}

// Sorts the dimensions by one tensor's strides, so that accesses to that tensor coalesce.
class DimensionOrder {
 public:
  DimensionOrder(Extents shape, const Strided& followed) : shape_(std::move(shape)), order_(shape_.size()) {
    std::iota(order_.begin(), order_.end(), 0);
    std::ranges::stable_sort(order_, {}, [&](int i) { return std::pair(shape_[i] == 1, followed.strides[i]); });
  }

  const std::vector<int>& order() const { return order_; }

  // Each thread takes `per_thread` elements along the dimension `along`.
  ThreadMap thread_map(int along, std::int64_t per_thread) const {
    ThreadMap thread_map{.length = static_cast<int>(shape_[along])};
    for (int axis = 0; axis < std::ssize(order_); ++axis) {
      const bool is_vector_axis = order_[axis] == along;
      thread_map.extents.at(axis) =
          static_cast<int>(is_vector_axis ? (shape_[along] + per_thread - 1) / per_thread : shape_[order_[axis]]);
      thread_map.threads *= thread_map.extents[axis].value();
      if (is_vector_axis) thread_map.vector_axis = axis;
    }
    return thread_map;
  }

  Operand operand(int along, const Strided& tensor) const {
    Operand result{tensor.data.get(),
                   {},
                   static_cast<int>(tensor.strides[along]),
                   tensor.is_half,
                   is_vectorized(shape_, along, tensor)};
    for (std::size_t axis = 0; axis < order_.size(); ++axis) {
      result.strides.at(axis) =
          static_cast<int>(tensor.strides[order_[axis]] * (order_[axis] == along ? kVectorWidth : 1));
    }
    return result;
  }

 private:
  Extents shape_;
  std::vector<int> order_;
};

// Prefers a dimension along which the input is contiguous, unless that would scatter the writes.
int vector_dimension(const Extents& shape, const std::vector<int>& order, const Strided& input, const Strided& output) {
  for (const int i : order) {
    const bool is_inner = i == order.front();
    if (is_inner ? is_vectorized(shape, i, output) && (is_vectorized(shape, i, input) || input.strides[i] <= 1)
                 : input.strides[i] == 1 && shape[i] >= kVectorWidth)
      return i;
  }
  const auto long_enough =
      std::find_if(order.begin() + 1, order.end(), [&](int i) { return shape[i] >= kVectorWidth; });
  return long_enough != order.end() ? *long_enough : order.front();
}

}  // namespace

Launch elementwise(const Extents& shape, std::span<const Strided> inputs, std::span<const ElementwiseStep> steps,
                   const Strided& output) {
  const DimensionOrder dimensions(shape, output);
  const int along = vector_dimension(shape, dimensions.order(), inputs.front(), output);
  ElementwiseArguments p{dimensions.thread_map(along, kVectorWidth),
                         dimensions.operand(along, output),
                         {},
                         {},
                         static_cast<int>(steps.size())};
  for (std::size_t i = 0; i < inputs.size(); ++i) p.inputs.at(i) = dimensions.operand(along, inputs[i]);
  for (std::size_t i = 0; i < steps.size(); ++i) p.steps.at(i) = steps[i];
  return make_launch(elementwise_kernel, blocks_for(p.thread_map.threads, kStridedThreads), kStridedThreads, 0, p);
}

Launch reduce(const Extents& shape, int dimension, bool softmax, DevicePointer<const float> weights,
              const Strided& input, const Strided& output) {
  const DimensionOrder dimensions(shape, input);
  const ReduceArguments p{dimensions.thread_map(dimension, shape[dimension]), dimensions.operand(dimension, output),
                          dimensions.operand(dimension, input), softmax, weights.get()};
  return make_launch(reduce_kernel, blocks_for(p.thread_map.threads, kStridedThreads), kStridedThreads, 0, p);
}

Launch resample(const Extents& shape, const Resampling& resampling, const Strided& input, const Strided& output) {
  const int dimension = resampling.dimension;
  const DimensionOrder dimensions(shape, output);
  const std::vector<int>& order = dimensions.order();
  const int along = order[order[0] == dimension ? 1 : 0];
  const auto axis = static_cast<int>(std::ranges::find(order, dimension) - order.begin());
  ResampleArguments p{dimensions.thread_map(along, kVectorWidth), dimensions.operand(along, output),
                      dimensions.operand(along, input),           axis,
                      static_cast<int>(input.strides[dimension]), resampling};
  p.input.strides.at(axis) = 0;
  // The input has several values along that dimension even where the output has one.
  p.input.is_vectorized = p.input.is_vectorized && p.source_stride % kVectorWidth == 0;
  return make_launch(resample_kernel, blocks_for(p.thread_map.threads, kStridedThreads), kStridedThreads, 0, p);
}

}  // namespace gsttorch::cuda
