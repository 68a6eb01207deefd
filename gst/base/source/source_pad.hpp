// The pad of a source element, as its streaming threads use it.
#pragma once

#include <atomic>
#include <string>

#include "gst/base/owned.hpp"

namespace gsttorch {

// It counts the calls that are inside downstream elements, so that a stop knows when to flush them. Thread-safe.
class SourcePad {
 public:
  SourcePad(GstElement* element, GstPad* pad) : element_(element), pad_(pad) {}

  GstElement* element() const { return element_; }
  GstPad* get() const { return pad_; }
  bool is_inside_downstream() const { return calls_downstream_ > 0; }

  // Pushes a stream-start event, and returns the new stream's id.
  std::string start_stream();
  GstFlowReturn push(BufferPtr frame);
  void push(EventPtr event);
  // This may be called while a frame is being pushed, and also when the pad is inactive.
  void push_out_of_band(EventPtr event);

  // A query may block as a frame does.
  bool query_peer(GstQuery* query);
  // The answer is true if downstream gives none, since the next frame's flow return then shows its state.
  bool peer_accepts(GstCaps* caps);

 private:
  GstElement* element_;
  GstPad* pad_;
  std::atomic<int> calls_downstream_{0};
};

}  // namespace gsttorch
