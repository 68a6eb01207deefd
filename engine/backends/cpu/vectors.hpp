// SIMD helpers and the convolutions' epilogue. Highway includes this file once for each instruction set, so its include
// guard toggles.
#if defined(GSTTORCH_PLAN_VECTORS) == defined(HWY_TARGET_TOGGLE)
#ifdef GSTTORCH_PLAN_VECTORS
#undef GSTTORCH_PLAN_VECTORS
#else
#define GSTTORCH_PLAN_VECTORS
#endif

#include <hwy/highway.h>

#include <array>
#include <numbers>

#include "engine/backends/cpu/layer.hpp"

#define GSTTORCH_INLINE_LAMBDA HWY_ATTR __attribute__((always_inline))

HWY_BEFORE_NAMESPACE();
namespace gsttorch::plan::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::CappedTag<float, kMaxLanes>;
using Vector = hn::Vec<Floats>;
inline constexpr int kLanes = static_cast<int>(hn::MaxLanes(Floats()));

HWY_INLINE Vector broadcast(float value) {
  return hn::Set(Floats(), value);
}

#if HWY_TARGET == HWY_AVX2
// Stores in pieces of 4, 2 and 1, because AVX2's masked store is very slow on AMD's processors.
template <class Tag>
HWY_INLINE void store_first(Tag /*tag*/, hn::Vec<Tag> values, float* to, int count) {
  if constexpr (hn::MaxLanes(Tag()) > 1) {
    constexpr hn::Half<Tag> kHalf;
    constexpr int kPiece = static_cast<int>(hn::MaxLanes(kHalf));
    auto rest = hn::LowerHalf(kHalf, values);
    if ((count & kPiece) != 0) {
      hn::StoreU(rest, kHalf, to);
      rest = hn::UpperHalf(kHalf, values);
    }
    store_first(kHalf, rest, to + (count & kPiece), count);
  }
}
#else
HWY_INLINE void store_first(Floats tag, Vector values, float* to, int count) {
  hn::StoreN(values, tag, to, count);
}
#endif

// These functions access at most `count` floats.
HWY_INLINE Vector load(const float* from, int count = kLanes) {
  return count >= kLanes ? hn::LoadU(Floats(), from) : hn::LoadN(Floats(), from, count);
}
HWY_INLINE void store(Vector values, float* to, int count = kLanes) {
  count >= kLanes ? hn::StoreU(values, Floats(), to) : store_first(Floats(), values, to, count);
}

// Computes exp by range reduction and a polynomial. Unlike Highway's Exp it skips special cases, so it may lose a NaN.
HWY_INLINE Vector exp_ignoring_nan(Vector x) {
  x = hn::Min(hn::Max(x, broadcast(-88)), broadcast(89));
  // Adding this constant rounds to an integer, and leaves that in the low bits as a biased exponent.
  const Vector magic = broadcast(0x1.8p23F + 127);
  const Vector shifted = hn::MulAdd(x, broadcast(1.44269504F), magic);
  const Vector remainder = hn::NegMulAdd(hn::Sub(shifted, magic), broadcast(0.693147181F), x);
  Vector power = hn::MulAdd(remainder, broadcast(0.00829031473F), broadcast(0.04189793F));
  power = hn::MulAdd(power, remainder, broadcast(0.166676362F));
  power = hn::MulAdd(power, remainder, broadcast(0.499991495F));
  power = hn::MulAdd(power, remainder, broadcast(0.999999707F));
  power = hn::MulAdd(power, remainder, broadcast(1));
  return hn::Mul(power, hn::BitCast(Floats(), hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<Floats>(), shifted))));
}

// The functions below propagate NaN, so that broken weights show in the outputs.
HWY_INLINE Vector exp_of(Vector x) {
  return hn::IfThenElse(hn::IsNaN(x), x, exp_ignoring_nan(x));
}

HWY_INLINE Vector silu_of(Vector x) {
  return hn::Div(x, hn::Add(exp_ignoring_nan(hn::Neg(x)), broadcast(1)));
}

// On x86, Max and Min give their second operand if either is NaN.
inline constexpr bool kSecondOperandWins = HWY_TARGET <= HWY_SSE2;

HWY_INLINE Vector clamp_min(Vector x, Vector minimum) {
  return kSecondOperandWins ? hn::Max(minimum, x) : hn::IfThenElse(hn::Lt(x, minimum), minimum, x);
}

HWY_INLINE Vector clamp_max(Vector x, Vector maximum) {
  return kSecondOperandWins ? hn::Min(maximum, x) : hn::IfThenElse(hn::Gt(x, maximum), maximum, x);
}

// Gives NaN where `other` is NaN, since a float with all bits set is one.
HWY_INLINE Vector with_nan_of(Vector other, Vector x) {
  return hn::Or(x, hn::VecFromMask(Floats(), hn::IsNaN(other)));
}

HWY_INLINE Vector sigmoid_of(Vector x) {
  return with_nan_of(x, hn::Div(broadcast(1), hn::Add(exp_ignoring_nan(hn::Neg(x)), broadcast(1))));
}

HWY_INLINE Vector leaky_of(Vector x, Vector slope) {
  return hn::IfThenElse(hn::Lt(x, broadcast(0)), hn::Mul(x, slope), x);
}

HWY_INLINE Vector hard_swish_of(Vector x) {
  const Vector gate = hn::MulAdd(x, broadcast(1.F / 6), broadcast(0.5F));
  return hn::Mul(x, clamp_max(clamp_min(gate, broadcast(0)), broadcast(1)));
}

// Abramowitz and Stegun's formula 7.1.26, whose absolute error is below 1.5e-7.
HWY_INLINE Vector erf_of(Vector x) {
  const Vector t = hn::Div(broadcast(1), hn::MulAdd(hn::Abs(x), broadcast(0.3275911F), broadcast(1)));
  Vector sum = hn::MulAdd(t, broadcast(1.061405429F), broadcast(-1.453152027F));
  sum = hn::MulAdd(sum, t, broadcast(1.421413741F));
  sum = hn::MulAdd(sum, t, broadcast(-0.284496736F));
  sum = hn::MulAdd(sum, t, broadcast(0.254829592F));
  return hn::CopySign(hn::NegMulAdd(hn::Mul(sum, t), exp_ignoring_nan(hn::Neg(hn::Mul(x, x))), broadcast(1)), x);
}

HWY_INLINE Vector gelu_of(Vector x) {
  const Vector half = hn::Mul(x, broadcast(0.5F));
  return hn::MulAdd(half, erf_of(hn::Mul(x, broadcast(std::numbers::sqrt2_v<float> / 2))), half);
}

// Calls visit(first, count) for each vector of a row. Only the last can be partial.
template <class Visit>
HWY_INLINE void each_vector(int length, const Visit& visit) {
  int first = 0;
  for (; first + kLanes <= length; first += kLanes) visit(first, kLanes);
  if (first < length) visit(first, length - first);
}

// The softmax of `length` values that lie side by side.
HWY_INLINE void softmax_line(const float* from, float* to, int length) {
  const auto padded = [&](int i, int count) GSTTORCH_INLINE_LAMBDA {
    return count >= kLanes ? load(from + i) : hn::LoadNOr(broadcast(-INFINITY), Floats(), from + i, count);
  };
  Vector maximum = broadcast(-INFINITY);
  each_vector(length, [&](int i, int count) GSTTORCH_INLINE_LAMBDA { maximum = hn::Max(maximum, padded(i, count)); });
  maximum = hn::MaxOfLanes(Floats(), maximum);
  Vector total = broadcast(0);
  each_vector(length, [&](int i, int count) GSTTORCH_INLINE_LAMBDA {
    const Vector power = exp_of(hn::Sub(padded(i, count), maximum));
    store(power, to + i, count);
    total = hn::Add(total, power);
  });
  const Vector scale = hn::Div(broadcast(1), hn::SumOfLanes(Floats(), total));
  each_vector(length, [&](int i, int count)
                          GSTTORCH_INLINE_LAMBDA { store(hn::Mul(load(to + i, count), scale), to + i, count); });
}

// Calls visit(0) to visit(Count - 1) without a loop, so that arrays which it indexes can stay in registers.
template <int Count, class Visit>
HWY_INLINE void unrolled(const Visit& visit) {
#pragma GCC unroll 32
  for (int i = 0; i < Count; ++i) visit(i);
}

template <std::size_t Size>
HWY_INLINE void rectify(std::array<Vector, Size>& acc, const Rectifier& rectifier) {
  if (rectifier.slope == 0) {
    unrolled<Size>([&](int i) GSTTORCH_INLINE_LAMBDA { acc[i] = clamp_min(acc[i], broadcast(0)); });
  } else if (rectifier.slope != 1) {
    const Vector slope = broadcast(rectifier.slope);
    unrolled<Size>([&](int i) GSTTORCH_INLINE_LAMBDA { acc[i] = clamp_min(acc[i], hn::Mul(acc[i], slope)); });
  }
  if (rectifier.ceiling == INFINITY) return;
  const Vector ceiling = broadcast(rectifier.ceiling);
  unrolled<Size>([&](int i) GSTTORCH_INLINE_LAMBDA { acc[i] = clamp_max(acc[i], ceiling); });
}

// Applies the bias, residual and activation to accumulators, and stores them. It copies the layer's fields, because the
// compiler would otherwise reload them after every store that might alias them.
class Epilogue {
 public:
  Epilogue(const Layer& layer, const Addresses& addresses)
      : output_(layer.output),
        addend_(layer.addend),
        outputs_(addresses.output),
        addends_(addresses.inputs[1]),
        bias_(layer.bias.data()),
        slope_(layer.slope),
        activation_(layer.activation),
        residual_(layer.residual) {}

  // The sums are those of adjacent pixels from `at` on, of which only the first `pixels` exist. `count` is the number
  // of channels that remain, from `channel` on. Each branch is taken once for all the pixels.
  template <std::size_t Size>
  HWY_INLINE void operator()(std::array<Vector, Size> sums, const Position& at, int pixels, int channel,
                             int count) const {
    const Vector bias = load(bias_ + channel);
    transform(sums, [&](Vector sum) GSTTORCH_INLINE_LAMBDA { return hn::Add(sum, bias); });
    if (residual_ == Residual::before_activation) add_residual(sums, at, pixels, channel, count);
    activate(sums);
    if (residual_ == Residual::after_activation) add_residual(sums, at, pixels, channel, count);
    float* const to = outputs_ + output_.offset(at) + channel;
    if (pixels >= static_cast<int>(Size) && count >= kLanes) {
      unrolled<Size>([&](int i) GSTTORCH_INLINE_LAMBDA { store(sums[i], to + i * output_.pixel_stride); });
    } else {
      unrolled<Size>([&](int i) GSTTORCH_INLINE_LAMBDA {
        if (i < pixels) store(sums[i], to + i * output_.pixel_stride, count);
      });
    }
  }

 private:
  template <std::size_t Size, class Function>
  HWY_INLINE static void transform(std::array<Vector, Size>& sums, const Function& function) {
    unrolled<Size>([&](int i) GSTTORCH_INLINE_LAMBDA { sums[i] = function(sums[i]); });
  }

  template <std::size_t Size>
  HWY_INLINE void add_residual(std::array<Vector, Size>& sums, const Position& at, int pixels, int channel,
                               int count) const {
    const float* const from = addends_ + addend_.offset(at) + channel;
    unrolled<Size>([&](int i) GSTTORCH_INLINE_LAMBDA {
      if (i < pixels) sums[i] = hn::Add(sums[i], load(from + i * addend_.pixel_stride, count));
    });
  }

  template <std::size_t Size>
  HWY_INLINE void activate(std::array<Vector, Size>& sums) const {
    switch (activation_) {
      case Activation::none:
        return;
      case Activation::relu:
        return transform(sums, [](Vector x) GSTTORCH_INLINE_LAMBDA { return clamp_min(x, broadcast(0)); });
      case Activation::silu:
        return transform(sums, [](Vector x) GSTTORCH_INLINE_LAMBDA { return silu_of(x); });
      case Activation::relu6:
        return transform(
            sums, [](Vector x) GSTTORCH_INLINE_LAMBDA { return clamp_max(clamp_min(x, broadcast(0)), broadcast(6)); });
      case Activation::leaky_relu:
        return transform(sums, [&](Vector x) GSTTORCH_INLINE_LAMBDA { return leaky_of(x, broadcast(slope_)); });
      case Activation::hard_swish:
        return transform(sums, [](Vector x) GSTTORCH_INLINE_LAMBDA { return hard_swish_of(x); });
      case Activation::gelu:
        return transform(sums, [](Vector x) GSTTORCH_INLINE_LAMBDA { return gelu_of(x); });
      case Activation::sigmoid:
        return transform(sums, [](Vector x) GSTTORCH_INLINE_LAMBDA { return sigmoid_of(x); });
    }
  }

  Images output_;
  Images addend_;
  float* outputs_;
  const float* addends_;
  const float* bias_;
  float slope_;
  Activation activation_;
  Residual residual_;
};

}  // namespace gsttorch::plan::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
