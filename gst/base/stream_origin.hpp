// Where a stream comes from. Our sources say so in a sticky event, which the elements downstream follow.
#pragma once

#include <optional>
#include <string>

#include "gst/base/owned.hpp"

namespace gsttorch {

struct StreamOrigin {
  std::string name;      // The source's stream-name. Empty if it has none.
  std::string place;     // A file's path, or a camera's address without its password.
  bool is_file = false;  // The place is then the `source` of each JSON line.
};

// To be pushed after the segment of the stream that has this id.
EventPtr make_origin_event(const StreamOrigin& origin, const std::string& stream_id);

// Nothing for any other event, or for that of another stream: a compositor passes on those of all its inputs.
std::optional<StreamOrigin> parse_origin_event(GstEvent* event, const std::string& stream_id);

// A change of a camera's state, for torchpublish.
struct CameraReport {
  std::string state;  // A value of torchcamerasrc's `state`, by its nickname.
  std::string reason;
  std::string name;  // These two as in StreamOrigin, which may not have come yet.
  std::string place;
};

// It is out of band, so that it passes a blocked queue and needs no caps before it. It arrives on any thread.
EventPtr make_camera_event(const CameraReport& report);
std::optional<CameraReport> parse_camera_event(GstEvent* event);

}  // namespace gsttorch
