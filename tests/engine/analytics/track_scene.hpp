// Plays scripted objects to a Tracker.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <utility>
#include <vector>

#include "engine/analytics/tracking/tracker.hpp"
#include "tests/support/common.hpp"

namespace gsttorch::test::track_scene {

using Ids = std::vector<std::uint64_t>;

inline constexpr Size kPicture{1000, 600};

inline Detection walker(double x, double y = 200, double height = 100) {
  const auto real = [](double value) { return static_cast<float>(value); };
  return object_at("person", 0, 0.9F, real(x), real(y), real(0.4 * height), real(height));
}

// Ten frames a second.
struct Street {
  // The objects' track ids, with 0 for none. The objects get their places in the list as their own ids.
  Ids show(std::vector<Detection> objects) {
    shown = std::move(objects);
    for (int i = 0; i < std::ssize(shown); ++i) shown[i].id = i;
    tracker.update({frames++ / 10.0}, kPicture, shown);
    Ids ids(shown.size());
    std::ranges::transform(shown, ids.begin(), [](const Detection& each) { return each.track_id().value_or(0); });
    return ids;
  }

  std::vector<Detection> skip(int first_id = 0, Size frame = kPicture) {
    auto predicted = tracker.predict({frames++ / 10.0}, frame, first_id);
    if (!predicted) throw std::runtime_error("There is no prediction");
    return std::move(*predicted);
  }

  Tracker tracker;
  std::vector<Detection> shown;
  int frames = 0;
};

}  // namespace gsttorch::test::track_scene
