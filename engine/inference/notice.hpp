// What a Session tells its owner. Frames keep their results through each of these.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <variant>

#include "engine/device/gpu_fault.hpp"
#include "engine/inference/registry.hpp"

namespace gsttorch {
namespace notice {

// New frames go to this model: the first one, a replacement or a fallback.
struct ModelLoaded {
  std::filesystem::path file;
  ModelLease lease;
};

// Batches are split for as long as GPU memory is short. A session reports this once.
struct SmallerBatches {
  GpuMemoryShortage shortage;
};

// The model overflowed the fp16 that was chosen automatically, and is being loaded at fp32.
struct Fp32Fallback {};

// Not even one frame fits on the GPU that was chosen automatically, so the model has been loaded on the CPU.
struct CpuFallback {
  GpuMemoryShortage shortage;
};

// A replacement could not be loaded, and the old model keeps running.
struct ReplacementFailed {
  std::string cause;  // Sentences for the user.
};

}  // namespace notice

using Notice = std::variant<notice::ModelLoaded, notice::SmallerBatches, notice::Fp32Fallback, notice::CpuFallback,
                            notice::ReplacementFailed>;

// It may be called on any thread, with none of the session's locks held. It must not throw.
using NoticeHandler = std::function<void(const Notice&)>;

}  // namespace gsttorch
