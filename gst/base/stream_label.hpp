// What a filter's messages call its stream: the stream-name of a torchpublish, else the name or the place that one of
// our sources gives it, else the location of any other source.
#pragma once

#include <mutex>
#include <string>
#include <thread>

#include "gst/base/stream_origin.hpp"

namespace gsttorch {

// Thread-safe. It calls nothing while it holds its lock, so a message may be posted under any other.
class StreamLabel {
 public:
  // It must last as long as the element's pads are in use.
  StreamLabel(GstElement* element, GstPad* sink_pad, GstPad* source_pad);
  ~StreamLabel();
  StreamLabel(const StreamLabel&) = delete;
  StreamLabel& operator=(const StreamLabel&) = delete;

  // Asks the elements on both sides.
  void look_around();
  // Of the frames that come in from now on.
  void set_origin(const StreamOrigin& origin);
  void forget_origin();

  // False if the query is about something else, or if the element has no stream-name.
  bool answer(GstQuery* query) const;

  // Empty if nothing is known, or if the element is not one of our filters. It is UTF-8.
  static TextPtr of(GstElement* element) noexcept;

 private:
  void follow_output(GstEvent* event);

  GstElement* const element_;
  GstPad* const sink_pad_;
  GstPad* const source_pad_;

  std::mutex mutex_;
  std::string given_;
  std::string location_;
  std::string arriving_;
  // The thread that pushes may still be at the frames of the file before.
  std::string leaving_;
  std::thread::id pusher_;
};

}  // namespace gsttorch
