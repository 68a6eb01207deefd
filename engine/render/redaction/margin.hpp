#pragma once

namespace gsttorch {

// The share of an object's size by which its mask is grown to hide it. The size is the square root of its box's area.
// docs/performance.md gives the measurements behind it.
inline constexpr float kDefaultOutlineMargin = 0.15F;

}  // namespace gsttorch
