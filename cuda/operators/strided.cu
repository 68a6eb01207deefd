// Each thread takes runs of eight values along one dimension, which it moves as one where they lie side by side.
#include <math_constants.h>

#include <algorithm>
#include <numeric>

#include "cuda/operators/kernel_parts.hpp"
#include "cuda/operators/strided.hpp"

namespace gsttorch::cuda {
namespace {

constexpr int kStridedThreads = 256;
constexpr int kRun = 8;

using Run = Floats<kRun>;
using Coordinates = std::array<int, kMaxRank>;

struct alignas(16) Quad {
  Floats<4> values;
};

struct Operand {
  void* data;
  Coordinates strides;  // In the order of the walk.
  int step;             // Along a run.
  bool is_half;
  bool is_packed;

  __device__ int offset(const Coordinates& at) const {
    int sum = 0;
#pragma unroll
    for (int i = 0; i < kMaxRank; ++i) sum += at[i] * strides[i];
    return sum;
  }

  // Past `count` it repeats the last value.
  __device__ Run load(int start, int count) const {
    Run run;
    const auto fill = [&](const auto& value) {
#pragma unroll
      for (int i = 0; i < kRun; ++i) run[i] = value(i);
    };
    const auto* halves = static_cast<const __half*>(data) + start;
    const auto* floats = static_cast<const float*>(data) + start;
    if (is_packed && is_half) {
      fill([packed = Halves<kRun>::at(halves)](int i) { return packed[i]; });
    } else if (is_packed) {
      const auto* quads = reinterpret_cast<const Quad*>(floats);
      fill([both = std::array{quads[0], quads[1]}](int i) { return both[i / 4].values[i % 4]; });
    } else if (is_half) {
      fill([&](int i) { return __half2float(halves[min(i, count - 1) * step]); });
    } else {
      fill([&](int i) { return floats[min(i, count - 1) * step]; });
    }
    return run;
  }

  __device__ void store(int at, float value) const {
    if (is_half) {
      static_cast<__half*>(data)[at] = __float2half(value);
    } else {
      static_cast<float*>(data)[at] = value;
    }
  }

  __device__ void store(int start, int count, const Run& run) const {
    if (is_packed && is_half) {
      Halves<kRun>::of(run.data()).put(static_cast<__half*>(data) + start);
    } else if (is_packed) {
      auto* quads = reinterpret_cast<Quad*>(static_cast<float*>(data) + start);
      quads[0] = {{run[0], run[1], run[2], run[3]}};
      quads[1] = {{run[4], run[5], run[6], run[7]}};
    } else {
#pragma unroll
      for (int i = 0; i < kRun; ++i) {
        if (i < count) store(start + i * step, run[i]);
      }
    }
  }
};

// The dimensions in the order in which threads count them off, fastest first.
struct Walk {
  std::array<Divisor, kMaxRank> extents;
  int threads = 1;
  int run_place = 0;  // Of the dimension along which runs lie.
  int length = 0;     // Of that dimension.

  __device__ bool locate(Coordinates& at) const {
    int index = static_cast<int>(blockIdx.x * kStridedThreads + threadIdx.x);
    if (index >= threads) return false;
#pragma unroll
    for (int i = 0; i < kMaxRank; ++i) at[i] = extents[i].take(index);
    return true;
  }
};

struct ElementwiseArguments {
  Walk walk;
  Operand output;
  std::array<Operand, kMaxElementwiseInputs> inputs;
  std::array<ElementwiseStep, kMaxElementwiseSteps> steps;
  int step_count;
};

// Chooses once for a whole run.
template <Arithmetic... Every>
__device__ void apply_one_of(Arithmetic what, Run& run, const Run& operands) {
  const auto apply_to_run = [&](Arithmetic known) {
#pragma unroll
    for (int i = 0; i < kRun; ++i) run[i] = apply(known, run[i], operands[i]);
    return true;
  };
  static_cast<void>(((what == Every && apply_to_run(Every)) || ...));
}

__global__ void __launch_bounds__(kStridedThreads) elementwise_kernel(const __grid_constant__ ElementwiseArguments p) {
  Coordinates at;
  const bool has_work = p.walk.locate(at);
  await_turn();
  if (!has_work) return;
  int count = kRun;
#pragma unroll
  for (int i = 0; i < kMaxRank; ++i) count = i == p.walk.run_place ? min(kRun, p.walk.length - at[i] * kRun) : count;

  Run run = p.inputs[0].load(p.inputs[0].offset(at), count);
#pragma unroll 1
  for (int i = 0; i < p.step_count; ++i) {
    const auto [what, input, n] = p.steps[i];
    const Run operands =
        input < 0 ? Run{n, n, n, n, n, n, n, n} : p.inputs[input].load(p.inputs[input].offset(at), count);
    using enum Arithmetic;
    apply_one_of<sigmoid, add, multiply, subtract, subtract_from, divide, divide_into, at_least, at_most, leaky, square,
                 exp, silu, hard_swish>(what, run, operands);
  }
  p.output.store(p.output.offset(at), count, run);
}

struct ReduceArguments {
  Walk walk;
  Operand output;
  Operand input;
  bool softmax;
  const float* weights;
};

__global__ void __launch_bounds__(kStridedThreads) reduce_kernel(const __grid_constant__ ReduceArguments p) {
  Coordinates at;
  const bool has_work = p.walk.locate(at);
  await_turn();
  if (!has_work) return;
  const int from = p.input.offset(at);
  const int to = p.output.offset(at);
  const auto each = [&](const auto& take) {
    for (int first = 0; first < p.walk.length; first += kRun) {
      const Run run = p.input.load(from + first * p.input.step, p.walk.length - first);
#pragma unroll
      for (int i = 0; i < kRun; ++i) {
        if (first + i < p.walk.length) take(first + i, run[i]);
      }
    }
  };
  float most = -CUDART_INF_F;
  if (p.softmax) each([&](int /*index*/, float value) { most = fmaxf(most, value); });
  float total = p.softmax ? 0 : 1;
  float sum = 0;
  each([&](int index, float value) {
    if (p.softmax) total += value = __expf(value - most);
    if (p.weights != nullptr) sum = fmaf(value, p.weights[index], sum);
  });
  if (p.weights != nullptr) {
    p.output.store(to, sum / total);
  } else {
    each([&](int index, float value) { p.output.store(to + index * p.output.step, __expf(value - most) / total); });
  }
}

bool is_packed(const Extents& shape, int along, const Strided& tensor) {
  const int alignment = tensor.is_half ? 8 : 4;
  for (int i = 0; i < std::ssize(shape); ++i) {
    if (i != along && shape[i] > 1 && tensor.strides[i] % alignment != 0) return false;
  }
  return tensor.strides[along] == 1 && shape[along] % kRun == 0 &&
         reinterpret_cast<std::uintptr_t>(tensor.data.get()) % 16 == 0;
}

// Neighbouring threads follow the memory of one tensor.
class Route {
 public:
  Route(Extents shape, const Strided& followed) : shape_(std::move(shape)), order_(shape_.size()) {
    std::iota(order_.begin(), order_.end(), 0);
    std::ranges::stable_sort(order_, {}, [&](int i) { return std::pair(shape_[i] == 1, followed.strides[i]); });
  }

  const std::vector<int>& order() const { return order_; }

  // A thread takes `share` values along that dimension.
  Walk walk(int along, std::int64_t share) const {
    Walk walk{.length = static_cast<int>(shape_[along])};
    for (int place = 0; place < std::ssize(order_); ++place) {
      const bool is_run = order_[place] == along;
      walk.extents.at(place) = static_cast<int>(is_run ? (shape_[along] + share - 1) / share : shape_[order_[place]]);
      walk.threads *= walk.extents[place].value();
      if (is_run) walk.run_place = place;
    }
    return walk;
  }

  Operand operand(int along, const Strided& tensor) const {
    Operand made{tensor.data.get(),
                 {},
                 static_cast<int>(tensor.strides[along]),
                 tensor.is_half,
                 is_packed(shape_, along, tensor)};
    for (std::size_t place = 0; place < order_.size(); ++place) {
      made.strides.at(place) = static_cast<int>(tensor.strides[order_[place]] * (order_[place] == along ? kRun : 1));
    }
    return made;
  }

 private:
  Extents shape_;
  std::vector<int> order_;
};

// Best is a dimension along which the input can be read in one piece, if that does not scatter the writes.
int run_dimension(const Extents& shape, const std::vector<int>& order, const Strided& input, const Strided& output) {
  for (const int i : order) {
    const bool is_inner = i == order.front();
    if (is_inner ? is_packed(shape, i, output) && (is_packed(shape, i, input) || input.strides[i] <= 1)
                 : input.strides[i] == 1 && shape[i] >= kRun)
      return i;
  }
  const auto long_enough = std::find_if(order.begin() + 1, order.end(), [&](int i) { return shape[i] >= kRun; });
  return long_enough != order.end() ? *long_enough : order.front();
}

}  // namespace

Launch elementwise(const Extents& shape, std::span<const Strided> inputs, std::span<const ElementwiseStep> steps,
                   const Strided& output) {
  const Route route(shape, output);
  const int along = run_dimension(shape, route.order(), inputs.front(), output);
  ElementwiseArguments p{route.walk(along, kRun), route.operand(along, output), {}, {}, static_cast<int>(steps.size())};
  for (std::size_t i = 0; i < inputs.size(); ++i) p.inputs.at(i) = route.operand(along, inputs[i]);
  for (std::size_t i = 0; i < steps.size(); ++i) p.steps.at(i) = steps[i];
  return bind(elementwise_kernel, blocks_for(p.walk.threads, kStridedThreads), kStridedThreads, 0, p);
}

Launch reduce(const Extents& shape, int dimension, bool softmax, DevicePointer<const float> weights,
              const Strided& input, const Strided& output) {
  const Route route(shape, input);
  const ReduceArguments p{route.walk(dimension, shape[dimension]), route.operand(dimension, output),
                          route.operand(dimension, input), softmax, weights.get()};
  return bind(reduce_kernel, blocks_for(p.walk.threads, kStridedThreads), kStridedThreads, 0, p);
}

}  // namespace gsttorch::cuda
