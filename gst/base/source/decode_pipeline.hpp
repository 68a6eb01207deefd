// A private pipeline in which a source demuxes and decodes one file or one connection.
#pragma once

#include <exception>

#include "gst/base/owned.hpp"

namespace gsttorch {

// Its elements are not children of the source, so their errors and state changes affect nothing else. Only their
// contexts, such as CUDA's, are shared with the application's pipeline.
class DecodePipeline {
 public:
  // Receives what reaches sink() and the bus, on the pipeline's threads.
  class Listener {
   public:
    virtual ~Listener() = default;
    virtual GstFlowReturn handle_frame(BufferPtr frame) = 0;
    virtual void handle_event(EventPtr event) = 0;
    virtual bool handle_query(GstQuery* query) = 0;
    virtual void handle_message(GstMessage* message) = 0;
    // Receives what the others throw.
    virtual void handle_exception(const std::exception& problem) = 0;
  };

  DecodePipeline(GstElement* source, Listener& listener);
  ~DecodePipeline();
  DecodePipeline(const DecodePipeline&) = delete;
  DecodePipeline& operator=(const DecodePipeline&) = delete;

  GstElement* source() const { return source_; }
  GstElement* get() const { return pipeline_.get(); }
  GstBin* bin() const { return GST_BIN(pipeline_.get()); }
  // The pad to which the decoder is linked. It belongs to no element.
  GstPad* sink() const { return sink_.get(); }

  // Waits for a frame that is being pushed. The listener must call this before its members are destroyed.
  void stop() const;

 private:
  friend struct DecodePipelineCallbacks;

  void share_context(GstMessage* message) const;

  GstElement* source_;
  Listener& listener_;
  ObjectPtr<GstPad> sink_;
  ObjectPtr<GstElement> pipeline_;
  ObjectPtr<GstBus> bus_;
};

// Makes an element, which `bin` then owns. Throws an Error if its plugin is missing.
GstElement* add_element(GstBin* bin, const char* factory);

inline ObjectPtr<GstPad> static_pad(GstElement* element, const char* name) {
  return ObjectPtr<GstPad>(gst_element_get_static_pad(element, name));
}

}  // namespace gsttorch
