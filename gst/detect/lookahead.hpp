// Holds skipped frames until the next inferred one, so that redaction knows where objects went and who has come.
#pragma once

#include <variant>
#include <vector>

#include "engine/inference/job.hpp"
#include "engine/render/redaction/bridge.hpp"
#include "gst/base/stream_clock.hpp"

namespace gsttorch {

// Attaches each frame's analysis, and gives back what may go downstream now, in order. For one thread.
class Lookahead {
 public:
  using Ready = std::vector<std::variant<BufferPtr, EventPtr>>;

  static constexpr std::size_t kMostHeldBytes = std::size_t{1} << 30;

  struct Rules {
    Clock::duration bound{};  // Between two inferred frames, in the stream's time. With none, no frame is held.
    bool live = false;
  };

  // The buffer must be writable, and already have `analysis`.
  Ready inferred(BufferPtr buffer, const VideoFormat& format, std::shared_ptr<const FrameAnalysis> analysis,
                 const Rules& rules);
  // The buffer must be writable.
  Ready skipped(BufferPtr buffer, const VideoFormat& format, const Rules& rules);
  Ready event(EventPtr event);
  // Lets all go unbridged. No more are held until after the next inferred frame.
  Ready give_up();
  // Likewise, when nothing more is coming for now.
  Ready lull();

  // When to give up if nothing more has come. Upstream may be waiting for a branch that waits for these frames.
  std::optional<Clock::time_point> deadline() const { return held_.empty() ? std::nullopt : std::optional(deadline_); }
  // How long frames were held when some last left, in the stream's time.
  Clock::duration delay() const { return delay_; }
  // Whether a file has stopped for these frames time after time.
  bool blocks_upstream() const { return stalls_ >= 2; }

 private:
  struct Held {
    BufferPtr buffer;
    Size size;
    double seconds = 0;
    std::vector<EventPtr> events;  // Those that came after it.
  };

  struct Anchor {
    std::shared_ptr<const FrameAnalysis> analysis;
    Size size;
    double seconds = 0;
  };

  Ready release(const Bridge* bridge);
  Clock::duration patience(const Rules& rules) const;
  bool can_bridge(const Anchor& next, const Rules& rules) const;

  StreamClock clock_;
  Anchor anchor_;                 // The last inferred frame. It has no analysis if nothing can be bridged from it.
  std::optional<Bridge> bridge_;  // That which ended there.
  std::vector<Held> held_;
  std::size_t held_bytes_ = 0;
  double now_ = 0;
  Clock::time_point deadline_;
  Clock::duration delay_{};
  bool live_ = false;
  unsigned stalls_ = 0;  // A file's, since the last bridge.
};

}  // namespace gsttorch
