#include "apps/redact/frame_marks.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <string_view>

namespace gsttorch::app {

// Without a crop, rows past those of the caps are a decoder's padding, whose bytes are undefined.
Size FramePixels::size() const {
  const GstVideoInfo& shown =
      gst_buffer_get_video_crop_meta(frame_.buffer) != nullptr ? readable_.stored_info() : frame_.info;
  return {shown.width, GST_VIDEO_INFO_FIELD_HEIGHT(&shown)};
}

// The first plane holds the luma, or all of a packed frame. It is the same whichever decoder made it.
FrameMark FramePixels::mark() const {
  constexpr std::size_t kOddFactor = 0x9E3779B97F4A7C15;
  FrameMark mark{GST_BUFFER_PTS(frame_.buffer), size()};
  const auto* plane = static_cast<const char*>(GST_VIDEO_FRAME_PLANE_DATA(&frame_, 0));
  const std::size_t bytes = static_cast<std::size_t>(mark.size.width) * GST_VIDEO_FRAME_COMP_PSTRIDE(&frame_, 0);
  for (std::ptrdiff_t y = 0; y < mark.size.height; ++y) {
    const std::string_view row(plane + y * GST_VIDEO_FRAME_PLANE_STRIDE(&frame_, 0), bytes);
    mark.hash = mark.hash * kOddFactor + std::hash<std::string_view>()(row);
  }
  return mark;
}

Thumbnail FramePixels::thumbnail() const {
  constexpr int kSamplesInCell = 6;  // Along each side.
  constexpr int kSamples = Thumbnail::kSide * kSamplesInCell;
  const int component = GST_VIDEO_INFO_IS_RGB(&frame_.info) ? GST_VIDEO_COMP_G : GST_VIDEO_COMP_Y;
  const auto* first = static_cast<const std::uint8_t*>(GST_VIDEO_FRAME_COMP_DATA(&frame_, component));
  const auto bits = static_cast<int>(frame_.info.finfo->depth[component] + frame_.info.finfo->shift[component]);
  const auto [width, height] = size();
  const auto place = [](int sample, int pixels) { return std::ptrdiff_t{(2 * sample + 1) * pixels / (2 * kSamples)}; };
  std::array<std::ptrdiff_t, kSamples> columns{};
  for (int x = 0; x < kSamples; ++x) columns[x] = place(x, width) * GST_VIDEO_FRAME_COMP_PSTRIDE(&frame_, component);

  Thumbnail thumbnail;
  const float weight = 256.0F / static_cast<float>((1 << bits) * kSamplesInCell * kSamplesInCell);
  for (int y = 0; y < kSamples; ++y) {
    const std::uint8_t* row = first + place(y, height) * GST_VIDEO_FRAME_COMP_STRIDE(&frame_, component);
    for (int cell = 0; cell < Thumbnail::kSide; ++cell) {
      int sum = 0;
      for (int x = cell * kSamplesInCell; x < (cell + 1) * kSamplesInCell; ++x) {
        sum += bits > 8 ? GST_READ_UINT16_LE(row + columns[x]) : row[columns[x]];
      }
      thumbnail.cells[y / kSamplesInCell * Thumbnail::kSide + cell] += weight * static_cast<float>(sum);
    }
  }
  return thumbnail;
}

}  // namespace gsttorch::app
