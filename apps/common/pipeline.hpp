// A GStreamer pipeline that is built element by element, so that no name or path is ever parsed as a description.
#pragma once

#include <gst/gst.h>

#include <chrono>
#include <exception>
#include <functional>
#include <initializer_list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "engine/core/error.hpp"
#include "gst/base/owned.hpp"

namespace gsttorch::app {

using ElementPtr = ObjectPtr<GstElement>;
using MessagePtr = MiniPtr<GstMessage>;
using Properties = std::vector<std::pair<std::string, std::string>>;  // Names, and values as a user types them.

// These throw an Error that names a missing element, an unknown property or a bad value.
ElementPtr make_element(const char* factory, const Properties& properties = {});
void set_property(GstElement* element, const std::string& name, const std::string& value);

// The bin owns the element that this returns.
GstElement* add_to_bin(GstElement* bin, ElementPtr element);

// Marks an element as one that runs a model. In a run of several models, `subject` names it in messages, and is
// otherwise empty.
void set_model_subject(GstElement* element, const std::string& subject);
// Nothing if the message's sender runs no model.
std::optional<std::string> model_subject_of(GstObject* sender);

// The text of an error, warning or info message.
std::string text_of(GstMessage* message);

// An error message as an Error of the matching kind.
class ElementError : public Error {
 public:
  ElementError(const Error& error, GstObject* sender);
  // Whether that element, or one inside it, posted the message.
  bool comes_from(GstElement* element) const;
  GstObject* sender() const { return sender_.get(); }

 private:
  std::shared_ptr<GstObject> sender_;
};
ElementError error_of(GstMessage* message);

// Destroying it stops it.
class Pipeline {
 public:
  Pipeline();
  ~Pipeline();
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;

  GstElement* get() const { return pipeline_.get(); }

  // The pipeline owns the element that these return.
  GstElement* add(ElementPtr element);
  GstElement* add(const char* factory, const Properties& properties = {});
  // Links each element to the next.
  static void link(std::initializer_list<GstElement*> elements);

  // Throws the error that an element posts if it cannot start.
  void set_state(GstState state);
  // The next message, or null after the timeout. It throws an error message as an Error.
  MessagePtr next_message(std::chrono::milliseconds timeout);

  // These two take work that runs on the streaming threads. If it throws, next_message() throws that in turn. The first
  // may be called once, and a message for which `take` returns true is not queued.
  void intercept_messages(std::function<bool(GstMessage*)> take);
  void watch_buffers(GstElement* element, const char* pad, std::function<void(GstPad*, GstBuffer*)> see);
  // Stops the pipeline, and throws what that work has thrown.
  void stop();

 private:
  void keep_exception() noexcept;
  void throw_kept_exception();

  std::mutex mutex_;
  std::exception_ptr exception_;
  std::function<bool(GstMessage*)> take_;
  ElementPtr pipeline_;
  ObjectPtr<GstBus> bus_;
};

}  // namespace gsttorch::app
