// Holds skipped frames until the next inferred one, so that redaction can interpolate objects between the two.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "engine/render/redaction/bridge.hpp"
#include "gst/base/inference/processor.hpp"
#include "gst/base/stream_clock.hpp"

namespace gsttorch {

// Attaches each frame's analysis, and returns what may be pushed now, in order. For one thread only.
class Lookahead {
 public:
  struct Rules {
    Clock::duration bound{};  // The longest gap between inferred frames, in stream time. Zero holds no frame.
    bool live = false;
    std::shared_ptr<const Vocabulary> vocabulary;  // What the model would have looked for in a skipped frame.
  };

  // The buffer must be writable, and already have `analysis`.
  OutputItems inferred(BufferPtr buffer, const VideoFormat& format, std::shared_ptr<const FrameAnalysis> analysis,
                       const Rules& rules);
  // The buffer must be writable.
  OutputItems skipped(BufferPtr buffer, const VideoFormat& format, const Rules& rules);
  OutputItems event(EventPtr event);
  // Releases all held frames as skipped. No more are held until after the next inferred frame.
  OutputItems flush();
  // Flushes because the input has paused.
  OutputItems idle();

  // When idle() is due. Upstream may be blocked on another branch that waits for the held frames.
  std::optional<Clock::time_point> deadline() const { return held_.empty() ? std::nullopt : std::optional(deadline_); }
  // How long the frames were held that left last, in stream time.
  Clock::duration delay() const { return delay_; }
  // Whether a file has stalled repeatedly while frames were held.
  bool blocks_upstream() const { return stalls_ >= 2; }

 private:
  struct Held {
    BufferPtr buffer;
    Size size;
    double seconds = 0;
    std::shared_ptr<const Vocabulary> vocabulary;
    std::vector<EventPtr> events;  // The events that followed this frame.
  };

  struct Anchor {
    std::shared_ptr<const FrameAnalysis> analysis;
    Size size;
    double seconds = 0;
  };

  OutputItems release(const Bridge* bridge, std::span<const Box> skipped_areas = {});
  Clock::duration timeout(const Rules& rules) const;
  bool can_bridge(const Anchor& next, const Rules& rules) const;

  StreamClock clock_;
  Anchor anchor_;                 // The last inferred frame. It has no analysis if nothing can be bridged from it.
  std::optional<Bridge> bridge_;  // The bridge that ended at the anchor.
  std::vector<Held> held_;
  std::size_t held_bytes_ = 0;
  double now_ = 0;
  Clock::time_point deadline_;
  Clock::duration delay_{};
  bool live_ = false;
  unsigned stalls_ = 0;  // How often a file has stalled since the last bridge.
};

}  // namespace gsttorch
