#pragma once

#include "engine/sinks/transport.hpp"

namespace gsttorch {

struct StreamState {
  std::string stream;
  std::string state;
  std::string reason;

  bool operator==(const StreamState&) const = default;
};

// Returns the state as JSON with the current time, on the stream's own topic under `parent_topic`.
Status stream_status(const std::string& parent_topic, const StreamState& state);

}  // namespace gsttorch
