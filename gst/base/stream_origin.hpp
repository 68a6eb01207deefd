// Where a stream comes from. Our sources say so in a sticky event, which the elements downstream follow.
#pragma once

#include <optional>
#include <string>

#include "gst/base/owned.hpp"

namespace gsttorch {

struct StreamOrigin {
  std::string name;      // The source's stream-name. Empty if it has none.
  std::string place;     // A file's path, or a camera's address without its password.
  bool is_file = false;  // If so, `place` is the `source` of each JSON line.
};

// Push this event after the segment of the stream that has this id.
EventPtr make_origin_event(const StreamOrigin& origin, const std::string& stream_id);

// Returns nothing for any other event, or for the origin of another stream: a compositor forwards those of all its
// inputs.
std::optional<StreamOrigin> parse_origin_event(GstEvent* event, const std::string& stream_id);

}  // namespace gsttorch
