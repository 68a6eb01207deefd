// Describes why a connection ended.
#pragma once

#include <gst/gst.h>

#include <cstdint>
#include <stdexcept>
#include <string>

namespace gsttorch::camera {

struct ConnectionEnd {
  enum class Kind : std::uint8_t {
    ended,            // The camera closed the stream, or the file is over.
    lost,             // A retry may succeed.
    unauthorized,     // This is retried too, since a camera that is booting may refuse any login.
    untrusted,        // The camera's certificate is refused.
    undecodable,      // The decoder failed. Another may not.
    unplayable,       // Something is not installed, or downstream does not accept a camera's format.
    refused,          // Downstream has failed to take a frame.
    downstream_done,  // Downstream has returned EOS, or has posted an error of its own.
  };

  Kind kind;
  std::string reason;  // It is in sentences for the user, and holds no password.
};

// A ConnectionEnd as an exception.
class ConnectionError : public std::runtime_error {
 public:
  ConnectionError(ConnectionEnd::Kind kind, const std::string& reason) : std::runtime_error(reason), kind_(kind) {}

  ConnectionEnd::Kind kind() const { return kind_; }

 private:
  ConnectionEnd::Kind kind_;
};

// `decoder` is null until there is one.
ConnectionEnd end_for_error(GstMessage* error, GstElement* decoder);
ConnectionEnd end_for_decoder(GstElement* decoder);
ConnectionEnd end_for_flow(GstFlowReturn flow, GstPad* source_pad);
std::string explain_refused_caps(GstCaps* caps);

}  // namespace gsttorch::camera
