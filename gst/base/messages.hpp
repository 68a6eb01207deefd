// What elements say on the bus, and the barrier that keeps exceptions out of GStreamer's C code.
#pragma once

#include <gst/gst.h>

#include <string>

namespace gsttorch {

// In one of our filters, each text begins with the name of its stream, if that is known.
void post_info(GstElement* element, const std::string& text);
void post_warning(GstElement* element, const std::string& text);
// What GST_ELEMENT_FLOW_ERROR posts.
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

// The same for work with no result. Tells whether it succeeded.
template <class Work>
bool guarded(GstElement* element, const Work& work) noexcept {
  return guarded(element, false, [&] {
    work();
    return true;
  });
}

}  // namespace gsttorch
