#include "engine/device/gpu_fault.hpp"

#include <regex>
#include <utility>

#include "cuda/health.hpp"
#include "cuda/runtime.hpp"
#include "engine/core/text.hpp"

namespace gsttorch {
namespace {

std::optional<std::size_t> free_on([[maybe_unused]] int gpu) {
#if GSTTORCH_CUDA
  return cuda::free_memory(gpu);
#else
  return std::nullopt;
#endif
}

std::optional<std::size_t> bytes_tried(const std::string& text) {
  std::smatch found;
  if (!std::regex_search(text, found, std::regex(R"(Tried to allocate ([\d.]+) (bytes|KiB|MiB|GiB))")))
    return std::nullopt;
  const std::size_t unit = std::size_t{1} << (10 * std::string_view("bKMG").find(found.str(2)[0]));
  return static_cast<std::size_t>(static_cast<double>(parse_number(found.str(1)).value_or(0)) *
                                  static_cast<double>(unit));
}

}  // namespace

std::string GpuMemoryShortage::describe() const {
  return concat(
      "cuda:", gpu, " has too little free memory: ",
      needed ? concat(*needed, " more bytes are needed") : "CUDA needs several hundred million bytes for itself",
      free ? concat(", and ", *free, " bytes are free") : "");
}

OutOfGpuMemory::OutOfGpuMemory(const GpuMemoryShortage& shortage, std::string detail)
    : Error(Kind::device, shortage.describe() + ". Free some, or set device=cpu.", std::move(detail)),
      shortage_(shortage) {}

std::optional<OutOfGpuMemory> shortage_in(int gpu, const std::string& text) {
  const bool is_explicit =
      mentions(text, "out of memory") || mentions(text, "ALLOC_FAILED") || mentions(text, "ALLOCATION_FAILED");
  // cuDNN and cuBLAS give other reasons when they cannot load a kernel or get a workspace.
  const bool is_possible =
      mentions(text, "CUDNN_STATUS") || mentions(text, "CUBLAS_STATUS") || mentions(text, "unable to find an engine");
  if (!is_explicit && !is_possible) return std::nullopt;
  constexpr std::size_t kLowMemory = std::size_t{256} << 20;
  const std::optional<std::size_t> free = free_on(gpu);
  if (!is_explicit && free.value_or(kLowMemory) >= kLowMemory) return std::nullopt;
  return OutOfGpuMemory({gpu, bytes_tried(text), free}, text);
}

void check_gpu([[maybe_unused]] int gpu, [[maybe_unused]] const std::string& detail) {
#if GSTTORCH_CUDA
  if (const char* fault = cuda::sticky_error(gpu)) {
    throw Error(
        Error::Kind::device,
        concat("cuda:", gpu, " has failed for this whole process: ", fault,
               ". Restart the process. If it recurs, find the model or library at fault with compute-sanitizer."),
        detail);
  }
#endif
}

void rethrow_explained(int gpu) {
  try {
    throw;
  } catch (const cuda::OutOfMemory& shortage) {
    throw OutOfGpuMemory({gpu, shortage.needed, shortage.free ? shortage.free : free_on(gpu)}, shortage.what());
  } catch (const OutOfGpuMemory&) {
    throw;
  } catch (const std::exception& problem) {
    check_gpu(gpu, problem.what());
    throw;
  }
}

}  // namespace gsttorch
