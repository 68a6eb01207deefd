// SIMD helpers and the convolutions' epilogue. Highway includes this file once for each instruction set, so its include
// guard toggles.
#if defined(GSTTORCH_PLAN_VECTORS) == defined(HWY_TARGET_TOGGLE)
#ifdef GSTTORCH_PLAN_VECTORS
#undef GSTTORCH_PLAN_VECTORS
#else
#define GSTTORCH_PLAN_VECTORS
#endif

#include <hwy/highway.h>

#include "engine/backends/cpu/layer.hpp"

HWY_BEFORE_NAMESPACE();
namespace gsttorch::plan::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::CappedTag<float, kMaxLanes>;
using Vector = hn::Vec<Floats>;
inline constexpr int kLanes = static_cast<int>(hn::MaxLanes(Floats()));

HWY_INLINE Vector broadcast(float value) {
  return hn::Set(Floats(), value);
}

// These functions access at most `count` floats.
HWY_INLINE Vector load(const float* from, int count = kLanes) {
  return count >= kLanes ? hn::LoadU(Floats(), from) : hn::LoadN(Floats(), from, count);
}
HWY_INLINE void store(Vector values, float* to, int count = kLanes) {
  count >= kLanes ? hn::StoreU(values, Floats(), to) : hn::StoreN(values, Floats(), to, count);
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

HWY_INLINE Vector clamp_min(Vector x, Vector minimum) {
  return hn::IfThenElse(hn::Lt(x, minimum), minimum, x);
}

HWY_INLINE Vector clamp_max(Vector x, Vector maximum) {
  return hn::IfThenElse(hn::Gt(x, maximum), maximum, x);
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
        activation_(layer.activation),
        residual_(layer.residual) {}

  // `count` is the number of channels that remain, from `channel` on.
  HWY_INLINE void operator()(Vector sum, const Position& at, int channel, int count) const {
    sum = hn::Add(sum, load(bias_ + channel));
    if (residual_ == Residual::before_activation)
      sum = hn::Add(sum, load(addends_ + addend_.offset(at) + channel, count));
    if (activation_ == Activation::silu) sum = silu_of(sum);
    if (activation_ == Activation::relu) sum = clamp_min(sum, broadcast(0));
    if (residual_ == Residual::after_activation)
      sum = hn::Add(sum, load(addends_ + addend_.offset(at) + channel, count));
    store(sum, outputs_ + output_.offset(at) + channel, count);
  }

 private:
  Images output_;
  Images addend_;
  float* outputs_;
  const float* addends_;
  const float* bias_;
  Activation activation_;
  Residual residual_;
};

}  // namespace gsttorch::plan::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
