// The name of a filter's stream in its messages. It is the stream-name of a torchpublish if there is one, or else the
// name or location from one of our sources, or else the location of any other source.
#pragma once

#include <mutex>
#include <string>
#include <thread>

#include "gst/base/stream_origin.hpp"

namespace gsttorch {

// It is thread-safe, and calls nothing under its lock, so a message may be posted under any other lock.
class StreamLabel {
 public:
  // It must last as long as the element's pads are in use.
  StreamLabel(GstElement* element, GstPad* sink_pad, GstPad* source_pad);
  ~StreamLabel();
  StreamLabel(const StreamLabel&) = delete;
  StreamLabel& operator=(const StreamLabel&) = delete;

  // Asks the elements upstream and downstream for the name again.
  void refresh();
  // Sets the origin of the frames that arrive from now on.
  void set_origin(const StreamOrigin& origin);
  void forget_origin();

  // Returns false if the query is about something else, or if the element has no stream-name.
  bool answer(GstQuery* query) const;

  // Returns the name in UTF-8. It is empty if it is unknown, or if the element is not one of our filters.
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
  // The pushing thread may still be working on the previous file's frames.
  std::string leaving_;
  std::thread::id pusher_;
};

}  // namespace gsttorch
