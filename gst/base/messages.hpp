// Posts the elements' bus messages, and keeps exceptions out of GStreamer's C code.
#pragma once

#include <gst/gst.h>

#include <string>

namespace gsttorch {

// These also write to the element's log. In a filter, the text is prefixed with the stream's name if that is known.
void post_info(GstElement* element, const std::string& text);
void post_warning(GstElement* element, const std::string& text);
void post_warning(GstElement* element, GQuark domain, int code, const std::string& text);
// Posts the same error as GST_ELEMENT_FLOW_ERROR.
void post_flow_error(GstElement* element, GstFlowReturn flow);

// Posts the exception being handled as an error.
void post_current_exception(GstElement* element) noexcept;

// Wraps the body of a C callback: an exception becomes a bus error, and `on_failure` the result.
template <class Result, class Work>
Result guarded(GstElement* element, Result on_failure, const Work& work) noexcept {
  try {
    return work();
  } catch (...) {
    post_current_exception(element);
    return on_failure;
  }
}

// Does the same for work with no result, and returns whether it succeeded.
template <class Work>
bool guarded(GstElement* element, const Work& work) noexcept {
  return guarded(element, false, [&] {
    work();
    return true;
  });
}

}  // namespace gsttorch
