// The C++ half of a video filter. element.cpp holds the GObject that owns it, and all of the C callbacks.
#pragma once

#include <memory>
#include <vector>

#include "gst/base/owned.hpp"
#include "gst/base/settings.hpp"
#include "gst/base/stream_origin.hpp"
#include "gst/base/video_format.hpp"

namespace gsttorch {

// Has a sink and a source pad, which pass on the same caps. Any method may throw: that becomes a bus error.
class Element {
 public:
  explicit Element(GstElement* self);
  virtual ~Element() = default;
  Element(const Element&) = delete;
  Element& operator=(const Element&) = delete;

  virtual void set_property(std::size_t index, const GValue* value) { properties().set(index, value); }
  virtual void get_property(std::size_t index, GValue* value) { properties().get(index, value); }

  // Once all of the properties in one g_object_set have been set.
  virtual void property_changed(std::string_view /*name*/) {}

  virtual void open() {}   // NULL to READY.
  virtual void start() {}  // READY to PAUSED, before the pads are active.
  virtual void stop() {}   // PAUSED to READY, once no data flows; and after a start that failed.
  virtual void set_source_active(bool /*active*/) {}

  virtual GstFlowReturn chain(BufferPtr buffer, const std::shared_ptr<const VideoFormat>& format) = 0;
  virtual bool event(GstPad* pad, EventPtr event);
  virtual bool query(GstPad* pad, GstQuery* query);

  GstElement* self() const { return self_; }
  GstPad* sink_pad() const { return sink_pad_; }
  GstPad* source_pad() const { return source_pad_; }

 protected:
  // Of the latest caps. For the streaming thread only.
  const std::shared_ptr<const VideoFormat>& format() const { return format_; }
  // Likewise. It is empty unless one of our sources made the stream.
  const StreamOrigin& origin() const { return origin_; }
  // Likewise. The place in the video that a player would show for the buffer, in nanoseconds.
  std::optional<std::uint64_t> stream_time(GstBuffer* buffer) const;

 private:
  friend struct PadCallbacks;
  virtual PropertyStore& properties() = 0;
  void follow_format(GstEvent* event);
  void follow_stream(GstEvent* event);

  GstElement* self_;
  GstPad* sink_pad_;
  GstPad* source_pad_;
  std::shared_ptr<const VideoFormat> format_;
  Orientation orientation_;
  std::string stream_id_;
  StreamOrigin origin_;
  GstSegment segment_{};
};

struct ElementKind {
  const char* factory_name;
  const char* type_name;
  const char* title;
  const char* classification;
  const char* description;
  std::vector<GParamSpec*> (*properties)();
  std::unique_ptr<Element> (*make)(GstElement* self);
};

template <class Derived>
std::unique_ptr<Element> make_element(GstElement* self) {
  return std::make_unique<Derived>(self);
}

// `kind` must last as long as the process.
bool register_element(GstPlugin* plugin, const ElementKind& kind);

}  // namespace gsttorch
