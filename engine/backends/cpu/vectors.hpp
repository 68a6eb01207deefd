// Arithmetic on vectors. Highway has this file read once for each instruction set, and so it has a guard that toggles.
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
using Floats = hn::CappedTag<float, kMostLanes>;
using Vector = hn::Vec<Floats>;
inline constexpr int kLanes = static_cast<int>(hn::MaxLanes(Floats()));

HWY_INLINE Vector all(float value) {
  return hn::Set(Floats(), value);
}

// These touch no more than `count` values.
HWY_INLINE Vector load(const float* from, int count = kLanes) {
  return count >= kLanes ? hn::LoadU(Floats(), from) : hn::LoadN(Floats(), from, count);
}
HWY_INLINE void store(Vector values, float* to, int count = kLanes) {
  count >= kLanes ? hn::StoreU(values, Floats(), to) : hn::StoreN(values, Floats(), to, count);
}

// Unlike Highway's, it spends nothing on special cases, and so may lose a NaN.
HWY_INLINE Vector exp_of_number(Vector x) {
  x = hn::Min(hn::Max(x, all(-88)), all(89));
  // Adding this rounds to a whole number, and leaves it in the lowest bits as a float's exponent has it.
  const Vector shifter = all(0x1.8p23F + 127);
  const Vector shifted = hn::MulAdd(x, all(1.44269504F), shifter);
  const Vector rest = hn::NegMulAdd(hn::Sub(shifted, shifter), all(0.693147181F), x);
  Vector power = hn::MulAdd(rest, all(0.00829031473F), all(0.04189793F));
  power = hn::MulAdd(power, rest, all(0.166676362F));
  power = hn::MulAdd(power, rest, all(0.499991495F));
  power = hn::MulAdd(power, rest, all(0.999999707F));
  power = hn::MulAdd(power, rest, all(1));
  return hn::Mul(power, hn::BitCast(Floats(), hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<Floats>(), shifted))));
}

// All that follow keep a NaN, by which broken weights are noticed.
HWY_INLINE Vector exp_of(Vector x) {
  return hn::IfThenElse(hn::IsNaN(x), x, exp_of_number(x));
}

HWY_INLINE Vector silu_of(Vector x) {
  return hn::Div(x, hn::Add(exp_of_number(hn::Neg(x)), all(1)));
}

HWY_INLINE Vector at_least(Vector x, Vector least) {
  return hn::IfThenElse(hn::Lt(x, least), least, x);
}

HWY_INLINE Vector at_most(Vector x, Vector most) {
  return hn::IfThenElse(hn::Gt(x, most), most, x);
}

// Takes a layer's sums to its output. It copies what it needs of the layer, since for all that the compiler knows any
// store could change that.
class Finish {
 public:
  Finish(const Layer& layer, const Addresses& addresses)
      : output_(layer.output),
        addend_(layer.addend),
        outputs_(addresses.output),
        addends_(addresses.inputs[1]),
        bias_(layer.bias.data()),
        activation_(layer.activation),
        residual_(layer.residual) {}

  // `count` channels are left from `channel` on.
  HWY_INLINE void operator()(Vector sum, const Place& at, int channel, int count) const {
    sum = hn::Add(sum, load(bias_ + channel));
    if (residual_ == Residual::before_activation)
      sum = hn::Add(sum, load(addends_ + addend_.offset(at) + channel, count));
    if (activation_ == Activation::silu) sum = silu_of(sum);
    if (activation_ == Activation::relu) sum = at_least(sum, all(0));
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
