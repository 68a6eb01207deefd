// fp16 on the host.
#pragma once

#include <hwy/base.h>

#include "engine/core/precision.hpp"

namespace gsttorch::plan {

inline HalfBits to_half(float value) {
  return hwy::BitCastScalar<HalfBits>(hwy::F16FromF32(value));
}

inline float to_float(HalfBits bits) {
  return hwy::F32FromF16(hwy::BitCastScalar<hwy::float16_t>(bits));
}

}  // namespace gsttorch::plan
