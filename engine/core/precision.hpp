#pragma once

#include <cstddef>
#include <cstdint>

namespace gsttorch {

enum class Precision : std::uint8_t { fp32, fp16, bf16 };

// The bits of an fp16 number, for code that does no arithmetic on it.
enum class HalfBits : std::uint16_t {};

constexpr std::size_t bytes_of(Precision precision) {
  return precision == Precision::fp32 ? 4 : 2;
}

constexpr const char* name_of(Precision precision) {
  if (precision == Precision::fp32) return "fp32";
  return precision == Precision::fp16 ? "fp16" : "bf16";
}

}  // namespace gsttorch
