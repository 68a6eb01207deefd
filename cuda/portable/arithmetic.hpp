// The arithmetic that a plan does on single values.
#pragma once

#include <cmath>
#include <cstdint>

#include "engine/core/space.hpp"

namespace gsttorch {

enum class Activation : std::uint8_t { none, relu, silu };

// Where a convolution adds its second input.
enum class Residual : std::uint8_t { none, before_activation, after_activation };

// An fp16 number, for code that only passes it along.
enum class HalfBits : std::uint16_t {};

// Kernels move 16 bytes at a time: addresses are aligned to that, and channels come in groups of this many.
inline constexpr int kChannelGroup = 8;

enum class Arithmetic : std::uint8_t {
  add,
  subtract,
  subtract_from,
  multiply,
  divide,
  divide_into,
  at_least,
  at_most,
  leaky,  // The operand is the slope below zero.
  // These have no operand.
  square,
  exp,
  sigmoid,
  silu,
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

// Unlike fmaxf and fminf, the comparisons here keep a NaN, by which an overflow is noticed.
GSTTORCH_PORTABLE inline float apply(Arithmetic what, float value, float operand) {
  switch (what) {
    case Arithmetic::add:
      return value + operand;
    case Arithmetic::subtract:
      return value - operand;
    case Arithmetic::subtract_from:
      return operand - value;
    case Arithmetic::multiply:
      return value * operand;
    case Arithmetic::divide:
      return value / operand;
    case Arithmetic::divide_into:
      return operand / value;
    case Arithmetic::at_least:
      return value < operand ? operand : value;
    case Arithmetic::at_most:
      return value > operand ? operand : value;
    case Arithmetic::leaky:
      return value < 0 ? value * operand : value;
    case Arithmetic::square:
      return value * value;
    case Arithmetic::exp:
      return expf(value);
    case Arithmetic::sigmoid:
      return sigmoid_of(value);
    case Arithmetic::silu:
      return value * sigmoid_of(value);
    case Arithmetic::hard_swish:
      break;
  }
  return value * fminf(fmaxf(value + 3, 0), 6) / 6;
}

GSTTORCH_PORTABLE inline float activate(Activation activation, float value) {
  if (activation == Activation::none) return value;
  return activation == Activation::relu ? apply(Arithmetic::at_least, value, 0) : apply(Arithmetic::silu, value, 0);
}

// How a convolution or a pooling moves along one axis.
struct WindowAxis {
  int size = 1;
  int stride = 1;
  int padding = 0;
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
