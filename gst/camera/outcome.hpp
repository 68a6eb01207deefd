// How a connection ended, in words for the user.
#pragma once

#include <gst/gst.h>

#include <cstdint>
#include <stdexcept>
#include <string>

namespace gsttorch::camera {

struct Outcome {
  enum class Kind : std::uint8_t {
    ended,            // By the camera, or at the end of the file.
    lost,             // Retrying may mend it.
    unauthorized,     // The same, since a camera that is starting up may refuse anyone.
    untrusted,        // The camera's certificate is refused.
    undecodable,      // The decoder failed. Another may not.
    unplayable,       // Something is not installed, or downstream does not accept a camera's format.
    refused,          // Downstream has failed to take a frame.
    downstream_done,  // It has had enough, or has posted an error of its own.
  };

  Kind kind;
  std::string reason;  // Whole sentences, with no password.
};

// An outcome, as an exception.
class Failure : public std::runtime_error {
 public:
  Failure(Outcome::Kind kind, const std::string& reason) : std::runtime_error(reason), kind_(kind) {}

  Outcome::Kind kind() const { return kind_; }

 private:
  Outcome::Kind kind_;
};

// `decoder` is null until there is one.
Outcome outcome_of_error(GstMessage* error, GstElement* decoder);
Outcome outcome_of_decoder(GstElement* decoder);
Outcome outcome_of_flow(GstFlowReturn flow, GstPad* source_pad);
std::string refusal_of(GstCaps* caps);

}  // namespace gsttorch::camera
