// Presents each file to downstream as its own stream, on one running time that keeps rising.
#pragma once

#include <atomic>
#include <optional>
#include <string>
#include <utility>

#include "gst/base/owned.hpp"
#include "gst/base/source/source_pad.hpp"

namespace gsttorch::files {

using TagsPtr = MiniPtr<GstTagList>;

// It exists from a start to a stop. One thread at a time pushes: the player's, or the demuxer's during a video.
class FileOutput {
 public:
  FileOutput(SourcePad& pad, std::string stream_name);

  // Downstream learns of the file only with its first caps.
  void begin_file(const std::string& path);
  void send_caps(GstCaps* caps);
  // The tags are pushed before the next frame.
  void set_tags(TagsPtr tags);
  // Sets the current file's `image-orientation`, for use if its tags have none.
  void set_default_orientation(std::string orientation) { file_.orientation = std::move(orientation); }
  // `position` is the frame's time in its file. A frame without one follows the previous frame. The frame must have a
  // duration.
  void send_frame(BufferPtr frame, std::optional<GstClockTime> position);
  void end();
  // The number of frames pushed from the current file.
  std::uint64_t frames() const { return file_.frames; }
  // Stops the flow, because downstream does not take these caps.
  void refuse(GstCaps* caps);
  // Throws an Error if the flow has stopped for a reason that downstream has not reported itself.
  void check_flow() const;

  // Any thread may call the rest.
  GstElement* element() const { return pad_.element(); }
  SourcePad& pad() const { return pad_; }
  // After this only EOS is pushed. The first reason is kept.
  void stop_flow(GstFlowReturn reason);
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
    GstClockTimeDiff offset = 0;  // Add it to a position to get a running time.
  };

  void send(GstEvent* event) const { pad_.push(EventPtr(event)); }
  void send_segment(GstClockTime position);
  void send_tags();
  GstClockTime running_time_of(std::optional<GstClockTime> position);

  SourcePad& pad_;
  std::string stream_name_;
  std::atomic<GstFlowReturn> flow_{GST_FLOW_OK};
  File file_;
  bool has_segment_ = false;
  GstClockTime last_start_ = 0;  // The running times of the last frame.
  GstClockTime last_end_ = 0;
};

}  // namespace gsttorch::files
