// What downstream sees: a stream for each file, on one running time that keeps rising.
#pragma once

#include <atomic>
#include <optional>
#include <string>
#include <utility>

#include "gst/base/owned.hpp"

namespace gsttorch::files {

using TagsPtr = MiniPtr<GstTagList>;

// Lasts from a start to a stop. One thread at a time sends: the player's, or during a video its demuxer's.
class Outlet {
 public:
  Outlet(GstElement* element, GstPad* pad, std::string stream_name);

  // Downstream hears of the file only with its first caps.
  void begin_file(const std::string& path);
  void send_caps(GstCaps* caps);
  // They go out before the next frame.
  void set_tags(TagsPtr tags);
  // The `image-orientation` of the current file, unless its tags name one.
  void set_default_orientation(std::string orientation) { file_.orientation = std::move(orientation); }
  // `place` is the frame's time in its file. Without one, it follows the frame before. The frame has a duration.
  void send_frame(BufferPtr frame, std::optional<GstClockTime> place);
  void end();
  // Of the current file.
  std::uint64_t frames() const { return file_.frames; }
  // Halts, since downstream does not take these caps.
  void refuse(GstCaps* caps);
  // Throws the reason for the halt, if it is one that downstream has not reported itself.
  void check_flow() const;

  // The rest is for any thread.
  GstElement* element() const { return element_; }
  GstPad* pad() const { return pad_; }
  bool accepts(GstCaps* caps) const;
  // Nothing more is sent but the end. Only the first reason counts.
  void halt(GstFlowReturn reason);
  GstFlowReturn flow() const { return flow_; }

 private:
  struct File {
    std::string path;
    std::string stream_id;  // Empty until the stream has started.
    CapsPtr caps;
    TagsPtr stream_tags;
    TagsPtr global_tags;
    std::string orientation = "rotate-0";
    bool has_new_tags = true;
    std::uint64_t frames = 0;
    GstClockTimeDiff offset = 0;  // From a place in the file to running time.
  };

  void send(GstEvent* event) const { gst_pad_push_event(pad_, event); }
  void start_stream();
  void send_segment(GstClockTime place);
  void send_tags();
  GstClockTime running_time_of(std::optional<GstClockTime> place);

  GstElement* element_;
  GstPad* pad_;
  std::string stream_name_;
  std::atomic<GstFlowReturn> flow_{GST_FLOW_OK};
  File file_;
  bool has_segment_ = false;
  GstClockTime last_start_ = 0;  // The running times of the last frame.
  GstClockTime last_end_ = 0;
};

}  // namespace gsttorch::files
