// Device code that the kernels of a plan share.
#pragma once

#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <array>
#include <bit>

#include "cuda/check.hpp"
#include "cuda/operators/launch.hpp"

namespace gsttorch::cuda {

inline constexpr int kHopper = 90;

// Divides numbers below 2^31 with a multiplication and a shift.
class Divisor {
 public:
  Divisor(int value = 1)
      : value_(value),
        shift_(std::bit_width(static_cast<unsigned>(value) - 1)),
        factor_(static_cast<unsigned>((((1ULL << shift_) - value) << 32) / value + 1)) {}

  __host__ __device__ int value() const { return value_; }

  // Leaves the quotient in `number`, and returns the remainder.
  __device__ int take(int& number) const {
    const int quotient = static_cast<int>((__umulhi(number, factor_) + number) >> shift_);
    const int remainder = number - quotient * value_;
    number = quotient;
    return remainder;
  }

 private:
  int value_;
  int shift_;
  unsigned factor_;
};

// Comes before a kernel touches anything that another may use. The next kernel may then be made ready.
__device__ inline void await_turn() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;\n griddepcontrol.launch_dependents;" ::: "memory");
#endif
}

template <class Arguments>
Launch bind(void (*kernel)(Arguments), dim3 grid, int threads, int shared_bytes, const Arguments& arguments) {
  cudaFuncAttributes built{};
  check(cudaFuncGetAttributes(&built, kernel), "loading a kernel");
  const bool awaits_turn = built.ptxVersion >= kHopper;
  return [=](StreamHandle stream, bool overlaps) {
    cudaLaunchAttribute early{};
    early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    early.val.programmaticStreamSerializationAllowed = 1;
    const cudaLaunchConfig_t config{grid,   dim3(threads), static_cast<std::size_t>(shared_bytes),
                                    stream, &early,        overlaps && awaits_turn ? 1U : 0U};
    check(cudaLaunchKernelEx(&config, kernel, arguments), "starting a step of the model");
  };
}

template <int N>
using Floats = std::array<float, N>;

// N values that are moved as one. An array of __half2 would be moved a pair at a time, by that type's own assignment.
template <int N>
struct alignas(2 * N) Halves {
  std::array<__half2_raw, N / 2> pairs;

  __device__ static Halves at(const void* address) {
    return std::bit_cast<Halves>(*static_cast<const Whole*>(address));
  }

  __device__ void put(void* address) const { *static_cast<Whole*>(address) = std::bit_cast<Whole>(*this); }

  __device__ static Halves of(const float* values) {
    Halves halves;
#pragma unroll
    for (int i = 0; i < N / 2; ++i) halves.pairs[i] = __floats2half2_rn(values[2 * i], values[2 * i + 1]);
    return halves;
  }

  __device__ float operator[](int i) const {
    return i % 2 == 0 ? __low2float(pairs[i / 2]) : __high2float(pairs[i / 2]);
  }

 private:
  using Whole = std::conditional_t<N == 8, uint4, uint2>;
};

// x * sigmoid(x) is h + h * tanh(h) for h = x / 2, which takes one slow instruction, not two.
__device__ inline float fast_silu(float value) {
  const float half = value / 2;
  float slope = 0;
  asm("tanh.approx.f32 %0, %1;" : "=f"(slope) : "f"(half));
  return fmaf(half, slope, half);
}

// Takes sums, bias included, through the rest of a layer.
template <std::size_t N, class Addend>
__device__ void add_and_activate(const Layer& layer, std::array<float, N>& sums, const Addend& addend) {
  const auto each = [&](const auto& change) {
#pragma unroll
    for (int i = 0; i < N; ++i) sums[i] = change(sums[i], i);
  };
  const auto add = [&](float sum, int i) { return sum + addend[i]; };
  if (layer.residual == Residual::before_activation) each(add);
  if (layer.activation == Activation::silu) each([](float sum, int /*i*/) { return fast_silu(sum); });
  if (layer.activation == Activation::relu) each([](float sum, int /*i*/) { return activate(Activation::relu, sum); });
  if (layer.residual == Residual::after_activation) each(add);
}

// Stores those of N values that are channels of the output.
template <int N>
__device__ void store_run(const Images& output, const float* values, int pixel_offset, int channel) {
  HalfBits* out = output.data.get() + (pixel_offset + channel);
  if (channel + N <= output.channels) return Halves<N>::of(values).put(out);
#pragma unroll
  for (int i = 0; i < N - 1; ++i) {
    if (channel + i < output.channels) reinterpret_cast<__half*>(out)[i] = __float2half(values[i]);
  }
}

template <int N>
__device__ void finish(const Layer& layer, Floats<N> sums, const Halves<N>& addend, int pixel_offset, int channel) {
  add_and_activate(layer, sums, addend);
  store_run<N>(layer.output, sums.data(), pixel_offset, channel);
}

template <int N>
__device__ Halves<N> addend_at(const Layer& layer, int pixel_offset, int channel) {
  const bool wanted = layer.residual != Residual::none && channel < layer.output.channels;
  return wanted ? Halves<N>::at(layer.addend.data.get() + (pixel_offset + channel)) : Halves<N>{};
}

}  // namespace gsttorch::cuda
