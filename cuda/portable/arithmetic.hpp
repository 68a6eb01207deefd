// The scalar arithmetic of a plan's operators, shared by host and device code.
#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>

#include "engine/core/precision.hpp"
#include "engine/core/space.hpp"

namespace gsttorch {

enum class Activation : std::uint8_t { none, relu, silu, relu6, leaky_relu, hard_swish, sigmoid, gelu };

// Says where a convolution's epilogue adds the residual input.
enum class Residual : std::uint8_t { none, before_activation, after_activation };

// Kernels load and store 16-byte vectors of this many fp16 channels, so addresses are 16-byte aligned.
inline constexpr int kChannelGroup = 8;

enum class Arithmetic : std::uint8_t {
  add,
  subtract,
  reverse_subtract,
  multiply,
  divide,
  reverse_divide,
  clamp_min,
  clamp_max,
  maximum,  // Unlike the clamps, these two also propagate a NaN of the operand.
  minimum,
  leaky,  // The operand is the slope below zero.
  // These have no operand.
  abs,
  square,
  sqrt,
  erf,
  tanh,
  softplus,
  mish,
  exp,
  sigmoid,
  silu,
  gelu,
  log,
  sin,
  cos,
  hard_swish,
};

// One step of a fused elementwise operation. Its operand is one of the operation's inputs, or else a number.
struct ElementwiseStep {
  Arithmetic what = Arithmetic::add;
  int input = -1;
  float number = 0;
};

inline constexpr int kMaxElementwiseSteps = 8;
inline constexpr int kMaxElementwiseInputs = 4;
inline constexpr int kMaxRank = 6;

GSTTORCH_PORTABLE inline float sigmoid_of(float value) {
#ifdef __CUDA_ARCH__
  return __fdividef(1, 1 + __expf(-value));
#else
  return 1 / (1 + std::exp(-value));
#endif
}

GSTTORCH_PORTABLE inline float softplus_of(float value) {
  return value > 20 ? value : log1pf(expf(value));
}

// x * tanh(softplus(x)), with a single exponential.
GSTTORCH_PORTABLE inline float mish_of(float value) {
  const float power = expf(fminf(value, 20));
  const float product = power * (power + 2);
  return value * (product / (product + 2));
}

// The comparisons here propagate NaN, unlike fmaxf and fminf, so that an overflow shows in the outputs.
GSTTORCH_PORTABLE inline float apply(Arithmetic what, float value, float operand) {
  switch (what) {
    case Arithmetic::add:
      return value + operand;
    case Arithmetic::subtract:
      return value - operand;
    case Arithmetic::reverse_subtract:
      return operand - value;
    case Arithmetic::multiply:
      return value * operand;
    case Arithmetic::divide:
      return value / operand;
    case Arithmetic::reverse_divide:
      return operand / value;
    case Arithmetic::clamp_min:
      return value < operand ? operand : value;
    case Arithmetic::clamp_max:
      return value > operand ? operand : value;
    case Arithmetic::maximum:
      return value < operand || std::isnan(operand) ? operand : value;
    case Arithmetic::minimum:
      return value > operand || std::isnan(operand) ? operand : value;
    case Arithmetic::leaky:
      return value < 0 ? value * operand : value;
    case Arithmetic::abs:
      return fabsf(value);
    case Arithmetic::square:
      return value * value;
    case Arithmetic::sqrt:
      return sqrtf(value);
    case Arithmetic::erf:
      return erff(value);
    case Arithmetic::tanh:
      return tanhf(value);
    case Arithmetic::softplus:
      return softplus_of(value);
    case Arithmetic::mish:
      return mish_of(value);
    case Arithmetic::exp:
      return expf(value);
    case Arithmetic::sigmoid:
      return sigmoid_of(value);
    case Arithmetic::silu:
      return value * sigmoid_of(value);
    case Arithmetic::gelu:
      return value * (1 + erff(value * (std::numbers::sqrt2_v<float> / 2))) / 2;
    case Arithmetic::log:
      return logf(value);
    case Arithmetic::sin:
      return sinf(value);
    case Arithmetic::cos:
      return cosf(value);
    case Arithmetic::hard_swish:
      break;
  }
  return value * fminf(fmaxf(value + 3, 0), 6) / 6;
}

// `slope` is that of leaky_relu below zero.
GSTTORCH_PORTABLE inline float activate(Activation activation, float value, float slope = 0) {
  switch (activation) {
    case Activation::relu:
      return apply(Arithmetic::clamp_min, value, 0);
    case Activation::silu:
      return apply(Arithmetic::silu, value, 0);
    case Activation::relu6:
      return apply(Arithmetic::clamp_max, apply(Arithmetic::clamp_min, value, 0), 6);
    case Activation::leaky_relu:
      return apply(Arithmetic::leaky, value, slope);
    case Activation::hard_swish:
      return apply(Arithmetic::hard_swish, value, 0);
    case Activation::sigmoid:
      return sigmoid_of(value);
    case Activation::gelu:
      return apply(Arithmetic::gelu, value, 0);
    case Activation::none:
      break;
  }
  return value;
}

// The filter window of a convolution or a pooling, along one axis.
struct WindowAxis {
  int size = 1;
  int stride = 1;
  int padding = 0;  // Before the first pixel. The padding after the last follows from the output's size.
  int dilation = 1;

  GSTTORCH_PORTABLE int extent() const { return (size - 1) * dilation + 1; }
  GSTTORCH_PORTABLE int source(int position, int tap) const { return position * stride - padding + tap * dilation; }
};

struct Window {
  WindowAxis y;
  WindowAxis x;

  GSTTORCH_PORTABLE int taps() const { return y.size * x.size; }
};

}  // namespace gsttorch
