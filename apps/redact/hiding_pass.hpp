// The second pass over a file. It decodes the file again, some seconds behind the model, hides and writes each frame.
// Holding the decoded frames for that long instead would take gigabytes.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <mutex>
#include <optional>
#include <string>

#include "apps/common/pipeline.hpp"
#include "apps/media/media_writer.hpp"
#include "apps/redact/frame_marks.hpp"
#include "apps/redact/options.hpp"
#include "apps/redact/tally.hpp"
#include "engine/render/redaction/mask_planner.hpp"

namespace gsttorch::app {

// Both passes start with this, so that they decode alike. They read each frame's pixels, so it asks for system memory.
ElementPtr make_decoded_filter();

// A buffer with no pixels, and with a copy of the frame's metas. The detector's own meta travels in it unread, so
// torchoverlay gets the outlines just as it would in one pipeline.
BufferPtr metas_of(GstBuffer* frame);

struct PlannedFrame {
  FrameMark mark;
  FrameMasks masks{};
  BufferPtr results;  // From metas_of(), if the frame's objects are hidden by their outlines.
};

// One thread at a time may call it.
class HidingPass {
 public:
  // `classes` are those to hide, or empty for all. The writer must outlive this.
  HidingPass(const std::string& path, const RedactOptions& options, const std::string& classes, MediaWriter& writer);
  ~HidingPass();
  HidingPass(const HidingPass&) = delete;
  HidingPass& operator=(const HidingPass&) = delete;

  // Both wait for the pass to catch up, unless the run is interrupted, and throw its errors.
  void add(PlannedFrame frame);
  // Returns nothing after an interrupt. Only a damaged file may give fewer frames than were added.
  std::optional<Tally> finish(bool is_damaged);

 private:
  using Step = void (HidingPass::*)(GstPad* pad, GstBuffer* buffer);

  // Runs the step on each frame that reaches the overlay.
  template <Step step>
  void run_before(GstElement* overlay);
  std::optional<PlannedFrame> take_plan(const FrameMark& mark);
  void attach_masks(GstPad* pad, GstBuffer* buffer);
  void attach_results(GstPad* pad, GstBuffer* buffer);
  void read_bus(std::chrono::milliseconds timeout);
  void close();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<PlannedFrame> plans_;  // The mutex guards this and the next two.
  bool is_closed_ = false;
  Tally tally_;
  BufferPtr results_;  // Of the frame that is between the two overlays. Only the streaming thread uses it.
  std::uint64_t added_ = 0;
  bool has_ended_ = false;
  Pipeline pipeline_;  // It is last, so it stops first.
};

}  // namespace gsttorch::app
