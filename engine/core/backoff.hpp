#pragma once

#include <algorithm>
#include <chrono>

namespace gsttorch {

// From the start of one attempt to the start of the next, after so many in a row that failed.
constexpr std::chrono::milliseconds backoff(int failures) {
  constexpr std::chrono::milliseconds kFirst(250);
  constexpr std::chrono::milliseconds kLongest(5000);
  return std::min(kFirst * (1 << std::clamp(failures, 0, 8)), kLongest);
}

}  // namespace gsttorch
