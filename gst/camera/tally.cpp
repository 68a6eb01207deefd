#include "gst/camera/tally.hpp"

#include <algorithm>

#include "engine/core/text.hpp"
#include "gst/base/messages.hpp"

namespace gsttorch::camera {
namespace {

std::string dropped_so_far(std::uint64_t count) {
  return concat(count, count == 1 ? " frame has" : " frames have", " been dropped so far");
}

}  // namespace

GParamSpec* Tally::spec() {
  return g_param_spec_boxed("stats", "Statistics", "The frames given and dropped since the start", GST_TYPE_STRUCTURE,
                            static_cast<GParamFlags>(G_PARAM_READABLE | G_PARAM_STATIC_STRINGS));
}

GstStructure* Tally::stats() const {
  const guint64 overloaded = of(Fate::overloaded);
  // clang-format off
  return gst_structure_new("torchcamerasrc-stats",
      "frames", G_TYPE_UINT64, guint64{of(Fate::given)},
      "dropped", G_TYPE_UINT64, guint64{overloaded + of(Fate::interrupted)},
      "overloaded", G_TYPE_UINT64, overloaded,
      "undecoded", G_TYPE_UINT64, guint64{of(Fate::undecoded)},
      nullptr);
  // clang-format on
}

void Tally::reset() {
  for (std::atomic<std::uint64_t>& count : counts_) count = 0;
  overload_ = interruption_ = {};
}

bool Tally::Telling::is_due(std::uint64_t count, bool is_last_chance) {
  constexpr std::chrono::seconds kLongestInterval{600};
  if (count == told || (!is_last_chance && Clock::now() < next)) return false;
  told = count;
  next = Clock::now() + interval;
  interval = std::min(2 * interval, kLongestInterval);
  return true;
}

void Tally::tell(const std::string& title, bool is_last_chance) {
  if (overload_.is_due(of(Fate::overloaded), is_last_chance)) {
    post_warning(element_, concat(title, ": ", dropped_so_far(overload_.told),
                                  ", because the decoder or what follows it is too slow. Lower the camera's rate or "
                                  "size, or speed up the slowest element."));
  }
  // The application asked for these, or has been warned of their cause.
  if (interruption_.is_due(of(Fate::interrupted), is_last_chance)) {
    post_info(element_, concat(title, ": ", dropped_so_far(interruption_.told),
                               " while the stream was starting, paused or closing."));
  }
}

}  // namespace gsttorch::camera
