// The base class of the video filters.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "gst/base/element_base.hpp"
#include "gst/base/qos_blocker.hpp"
#include "gst/base/stream_label.hpp"
#include "gst/base/stream_origin.hpp"
#include "gst/base/video_format.hpp"

namespace gsttorch {

// A filter has a sink pad and a source pad with the same caps. Any virtual method may throw, and that becomes an error
// on the bus.
class FilterElement : public ElementBase {
 public:
  static void add_pad_templates(GstElementClass* type);

  explicit FilterElement(GstElement* self);

  GstStateChangeReturn change_state(GstStateChange change) final;

  virtual void open() {}   // NULL to READY.
  virtual void start() {}  // READY to PAUSED, before the pads are active.
  virtual void stop() {}   // PAUSED to READY, once no data flows. It also follows a start that failed.
  virtual void set_source_active(bool /*active*/) {}

  virtual GstFlowReturn chain(BufferPtr buffer, const std::shared_ptr<const VideoFormat>& format) = 0;
  virtual bool event(GstPad* pad, EventPtr event);
  virtual bool query(GstPad* pad, GstQuery* query);

  GstPad* sink_pad() const { return sink_pad_; }
  GstPad* source_pad() const { return source_pad_; }

 protected:
  // Only the streaming thread may call the next three.
  // The format of the latest caps.
  const std::shared_ptr<const VideoFormat>& format() const { return format_; }
  // The origin is empty unless one of our sources made the stream.
  const StreamOrigin& origin() const { return origin_; }
  // The position that a player would show for the buffer, in nanoseconds.
  std::optional<std::uint64_t> stream_time(GstBuffer* buffer) const;

 private:
  friend struct PadCallbacks;
  void prepare_state_change(GstStateChange change);
  void follow_format(GstEvent* event);
  void follow_stream(GstEvent* event);
  void follow_neighbours(GstEvent* event);

  GstPad* sink_pad_;
  GstPad* source_pad_;
  StreamLabel stream_label_;
  QosBlocker qos_blocker_;
  std::shared_ptr<const VideoFormat> format_;
  Orientation orientation_;
  std::string stream_id_;
  StreamOrigin origin_;
  GstSegment segment_{};
};

}  // namespace gsttorch
