// What the tests of redaction look for in a frame.
#pragma once

#include <gst/video/video.h>

#include "tests/support/pipeline.hpp"

namespace gsttorch::test {

inline constexpr Rect kWhole{0, 0, 256, 192};
inline constexpr Rect kRed{60, 40, 60, 70};
inline constexpr Rect kBlue{180, 120, 50, 50};
inline constexpr Rect kBackground{0, 170, 20, 20};

inline std::vector<Blob> both() {
  return {{kRed}, {kBlue, {0, 0, 255}}};
}

// The least and the most that a pixel in the area has of its strongest colour.
inline std::pair<int, int> brightness(const Received& frame, const Rect& area) {
  const std::vector<std::uint8_t> rgb = frame.rgb();
  const int width = frame.format().info.width;
  std::pair<int, int> range{255, 0};
  for (int y = area.y; y < area.bottom(); ++y) {
    for (int x = area.x; x < area.right(); ++x) {
      const int level = std::ranges::max(std::span(rgb).subspan((std::size_t{1} * y * width + x) * 4, 3));
      range = {std::min(range.first, level), std::max(range.second, level)};
    }
  }
  return range;
}

inline bool is_black(const Received& frame, const Rect& area) {
  return brightness(frame, area).second < 10;
}

inline bool is_clear(const Received& frame, const Rect& area) {
  return brightness(frame, area).first > 70;
}

// As another vendor's detector would give it.
inline BufferPtr with_region(BufferPtr frame, const char* label, const Rect& box) {
  gst_buffer_add_video_region_of_interest_meta(frame.get(), label, box.x, box.y, box.width, box.height);
  return frame;
}

inline int red_pixels(const Received& frame) {
  const std::vector<std::uint8_t> rgb = frame.rgb();
  int red = 0;
  for (std::size_t i = 0; i < rgb.size(); i += 4) red += rgb[i] > 200 && rgb[i + 1] < 80 ? 1 : 0;
  return red;
}

// One frame for each scene, and then the stream's end.
inline std::vector<Received> play_scenes(Pipeline& pipeline, const std::vector<std::vector<Blob>>& scenes) {
  pipeline.play();
  for (const std::vector<Blob>& blobs : scenes) pipeline.push(draw_frame(kNv12, blobs), kNv12);
  pipeline.end();
  return pipeline.pull_all();
}

}  // namespace gsttorch::test
