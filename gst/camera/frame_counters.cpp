#include "gst/camera/frame_counters.hpp"

#include <algorithm>

#include "engine/core/text.hpp"
#include "gst/base/messages.hpp"

namespace gsttorch::camera {
namespace {

std::string dropped_so_far(std::uint64_t count) {
  return concat(count, count == 1 ? " frame has" : " frames have", " been dropped so far");
}

}  // namespace

GParamSpec* FrameCounters::spec() {
  return g_param_spec_boxed("stats", "Statistics", "The frames given and dropped since the start", GST_TYPE_STRUCTURE,
                            static_cast<GParamFlags>(G_PARAM_READABLE | G_PARAM_STATIC_STRINGS));
}

GstStructure* FrameCounters::stats() const {
  const guint64 overloaded = value_of(Kind::overloaded);
  // clang-format off
  return gst_structure_new("torchcamerasrc-stats",
      "frames", G_TYPE_UINT64, guint64{value_of(Kind::pushed)},
      "dropped", G_TYPE_UINT64, guint64{overloaded + value_of(Kind::interrupted)},
      "overloaded", G_TYPE_UINT64, overloaded,
      "undecoded", G_TYPE_UINT64, guint64{value_of(Kind::undecoded)},
      nullptr);
  // clang-format on
}

void FrameCounters::reset() {
  for (std::atomic<std::uint64_t>& count : counts_) count = 0;
  overload_ = interruption_ = {};
}

bool FrameCounters::DropReport::is_due(std::uint64_t count, bool is_final) {
  constexpr std::chrono::seconds kMaxInterval{600};
  if (count == reported || (!is_final && Clock::now() < next)) return false;
  reported = count;
  next = Clock::now() + interval;
  interval = std::min(2 * interval, kMaxInterval);
  return true;
}

void FrameCounters::report_drops(const std::string& title, bool is_final) {
  if (overload_.is_due(value_of(Kind::overloaded), is_final)) {
    post_warning(element_, concat(title, ": ", dropped_so_far(overload_.reported),
                                  ", because the decoder or what follows it is too slow. Lower the camera's rate or "
                                  "size, or speed up the slowest element."));
  }
  // The application asked for these, or has been warned of their cause.
  if (interruption_.is_due(value_of(Kind::interrupted), is_final)) {
    post_info(element_, concat(title, ": ", dropped_so_far(interruption_.reported),
                               " while the stream was starting, paused or closing."));
  }
}

}  // namespace gsttorch::camera
