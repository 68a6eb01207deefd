#pragma once

#if GSTTORCH_CUDA && __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>
#define GSTTORCH_NVTX 1
#else
#define GSTTORCH_NVTX 0
#endif

namespace gsttorch {

// An NVTX range, which marks a scope for Nsight Systems. It costs almost nothing when no profiler is attached.
class TraceRange {
 public:
#if GSTTORCH_NVTX
  explicit TraceRange(const char* name) { nvtxRangePushA(name); }
  ~TraceRange() { nvtxRangePop(); }
#else
  explicit TraceRange(const char* /*name*/) {}
#endif
  TraceRange(const TraceRange&) = delete;
  TraceRange& operator=(const TraceRange&) = delete;
};

// Calls `work` within such a range.
template <class Work>
decltype(auto) traced(const char* name, const Work& work) {
  const TraceRange range(name);
  return work();
}

}  // namespace gsttorch
