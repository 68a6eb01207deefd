// What the operator kernels share: fast division, programmatic dependent launch, fp16 vectors and the epilogue.
#pragma once

#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <array>
#include <bit>

#include "cuda/check.hpp"
#include "cuda/operators/launch.hpp"

namespace gsttorch::cuda {

inline constexpr int kHopper = 90;

// Divides a number below 2^31 by a fixed divisor, with a multiplication and a shift.
class FastDivmod {
 public:
  FastDivmod(int value = 1)
      : value_(value),
        shift_(std::bit_width(static_cast<unsigned>(value) - 1)),
        multiplier_(static_cast<unsigned>((((1ULL << shift_) - value) << 32) / value + 1)) {}

  __host__ __device__ int value() const { return value_; }

  // Leaves the quotient in `number`, and returns the remainder.
  __device__ int divmod(int& number) const {
    const int quotient = static_cast<int>((__umulhi(number, multiplier_) + number) >> shift_);
    const int remainder = number - quotient * value_;
    number = quotient;
    return remainder;
  }

 private:
  int value_;
  int shift_;
  unsigned multiplier_;
};

// Programmatic dependent launch (PDL): waits until the previous kernel has finished, then lets the next one start its
// prologue. A kernel must call this before it touches memory that another kernel uses.
__device__ inline void wait_for_previous_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;\n griddepcontrol.launch_dependents;" ::: "memory");
#endif
}

inline int device_attribute(cudaDeviceAttr which) {
  int device = 0;
  int value = 0;
  check(cudaGetDevice(&device), "asking about the GPU");
  check(cudaDeviceGetAttribute(&value, which, device), "asking about the GPU");
  return value;
}

// Binds a kernel to its arguments. The launch uses PDL only if the kernel was compiled with griddepcontrol.
template <class Arguments>
Launch make_launch(void (*kernel)(Arguments), dim3 grid, int threads, int shared_bytes, const Arguments& arguments) {
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, kernel), "loading a kernel");
  const bool supports_pdl = attributes.ptxVersion >= kHopper;
  return [=](StreamHandle stream, bool overlaps) {
    cudaLaunchAttribute pdl{};
    pdl.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    pdl.val.programmaticStreamSerializationAllowed = 1;
    const cudaLaunchConfig_t config{grid,   dim3(threads), static_cast<std::size_t>(shared_bytes),
                                    stream, &pdl,          overlaps && supports_pdl ? 1U : 0U};
    check(cudaLaunchKernelEx(&config, kernel, arguments), "starting a step of the model");
  };
}

template <int N>
using Floats = std::array<float, N>;

// N fp16 values that load and store as one vector. An array of __half2 would be copied a pair at a time, because that
// type has its own assignment operator.
template <int N>
struct alignas(2 * N) Halves {
  std::array<__half2_raw, N / 2> pairs;

  __device__ static Halves load(const void* address) {
    return std::bit_cast<Halves>(*static_cast<const Bits*>(address));
  }

  __device__ void store(void* address) const { *static_cast<Bits*>(address) = std::bit_cast<Bits>(*this); }

  __device__ static Halves from_floats(const float* values) {
    Halves halves;
#pragma unroll
    for (int i = 0; i < N / 2; ++i) halves.pairs[i] = __floats2half2_rn(values[2 * i], values[2 * i + 1]);
    return halves;
  }

  __device__ float operator[](int i) const {
    return i % 2 == 0 ? __low2float(pairs[i / 2]) : __high2float(pairs[i / 2]);
  }

 private:
  using Bits = std::conditional_t<N == 8, uint4, std::conditional_t<N == 4, uint2, unsigned>>;
};

__device__ inline float fast_tanh(float value) {
  float result = 0;
  asm("tanh.approx.f32 %0, %1;" : "=f"(result) : "f"(value));
  return result;
}

// x * sigmoid(x) equals h + h * tanh(h) for h = x / 2. This form needs one special-function instruction instead of two.
__device__ inline float fast_silu(float value) {
  const float half = value / 2;
  return fmaf(half, fast_tanh(half), half);
}

// The tanh of this polynomial stands in for erf. The formula is within 0.00003 of the exact GELU.
__device__ inline float fast_gelu(float value) {
  const float square = fminf(value * value, 36);
  const float half = value / 2;
  return fmaf(half, fast_tanh(value * fmaf(square, fmaf(square, -0.000351517F, 0.0370056F), 0.7975078F)), half);
}

// The accumulators must already include the bias.
template <std::size_t N, class Addend>
__device__ void add_residual_and_activate(const Layer& layer, std::array<float, N>& acc, const Addend& addend) {
  const auto each = [&](const auto& function) {
#pragma unroll
    for (int i = 0; i < N; ++i) acc[i] = function(acc[i], i);
  };
  const auto add = [&](float sum, int i) { return sum + addend[i]; };
  if (layer.residual == Residual::before_activation) each(add);
  if (layer.activation == Activation::silu) {
    each([](float sum, int /*i*/) { return fast_silu(sum); });
  } else if (layer.activation == Activation::relu) {
    each([](float sum, int /*i*/) { return activate(Activation::relu, sum); });
  } else if (layer.activation == Activation::relu6) {
    each([](float sum, int /*i*/) { return activate(Activation::relu6, sum); });
  } else if (layer.activation == Activation::leaky_relu) {
    each([&](float sum, int /*i*/) { return activate(Activation::leaky_relu, sum, layer.slope); });
  } else if (layer.activation == Activation::gelu) {
    each([](float sum, int /*i*/) { return fast_gelu(sum); });
  } else if (layer.activation == Activation::hard_swish) {
    each([](float sum, int /*i*/) { return sum * __saturatef(fmaf(sum, 1.F / 6, 0.5F)); });
  }
  if (layer.residual == Residual::after_activation) each(add);
}

// Stores N consecutive channels as fp16, and skips those past the output's last channel.
template <int N>
__device__ void store_channels(const Images& output, const float* values, int pixel_offset, int channel) {
  HalfBits* out = output.data.get() + (pixel_offset + channel);
  if (channel + N <= output.channels) return Halves<N>::from_floats(values).store(out);
#pragma unroll
  for (int i = 0; i < N - 1; ++i) {
    if (channel + i < output.channels) reinterpret_cast<__half*>(out)[i] = __float2half(values[i]);
  }
}

template <int N>
__device__ void epilogue(const Layer& layer, Floats<N> acc, const Halves<N>& addend, int pixel_offset, int channel) {
  add_residual_and_activate(layer, acc, addend);
  store_channels<N>(layer.output, acc.data(), pixel_offset, channel);
}

template <int N>
__device__ Halves<N> load_addend(const Layer& layer, int pixel_offset, int channel) {
  const bool wanted = layer.residual != Residual::none && channel < layer.output.channels;
  return wanted ? Halves<N>::load(layer.addend.data.get() + (pixel_offset + channel)) : Halves<N>{};
}

}  // namespace gsttorch::cuda
