// The error for a network that threw while LibTorch ran it. A lack of GPU memory is an OutOfGpuMemory instead.
#pragma once

#include <cstdint>
#include <exception>
#include <string>
#include <utility>

#include "engine/core/error.hpp"

namespace gsttorch {

// What LibTorch's message reveals about how the network wants to be called.
enum class FailureReason : std::uint8_t {
  other,
  needs_contiguous_input,  // It views a tensor in a way that channels-last strides do not allow.
  needs_one_channel,       // Its first convolution takes grey pictures.
  fixed_batch,             // It reshapes to a fixed number of values, as a trace of another batch size does.
};

class RunFailure : public Error {
 public:
  RunFailure(FailureReason reason, const std::string& message, std::string detail)
      : Error(Kind::inference, message, std::move(detail)), reason_(reason) {}

  FailureReason reason() const { return reason_; }

 private:
  FailureReason reason_;
};

// The reason of a RunFailure, and `other` for any other exception.
inline FailureReason failure_reason(const std::exception& problem) {
  const auto* failure = dynamic_cast<const RunFailure*>(&problem);
  return failure != nullptr ? failure->reason() : FailureReason::other;
}

}  // namespace gsttorch
