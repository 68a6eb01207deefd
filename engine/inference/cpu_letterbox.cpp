#include "engine/inference/cpu_letterbox.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <vector>

#include "engine/backends/cpu/pixel_rows.hpp"
#include "engine/inference/input_writer.hpp"

namespace gsttorch {
namespace {

// The stretch of a plane's rows that the region needs, so that a crop costs no more in a larger frame.
struct BlendedPlane {
  const Component* component = nullptr;         // Any one in this plane.
  int start = std::numeric_limits<int>::max();  // In bytes.
  int end = 0;
  std::vector<float> samples;
};

// As places in the plane's blended samples.
rows::Taps column_taps(const Letterbox& box, const Rect& shown, const Component& component, int start,
                       int sample_bytes) {
  const std::size_t length = rows::padded(shown.width);
  rows::Taps taps{std::vector<std::int32_t>(length), std::vector<std::int32_t>(length), std::vector<float>(length)};
  for (int i = 0; i < shown.width; ++i) {
    const Tap tap = column_tap(box, component, shown.x + i);
    taps.first[i] = (component.offset + tap.first * component.step - start) / sample_bytes;
    taps.second[i] = (component.offset + tap.second * component.step - start) / sample_bytes;
    taps.weight[i] = tap.weight;
  }
  return taps;
}

}  // namespace

// Rows are blended before columns, because that step reads memory in order.
void letterbox_on_cpu(const HostFrame& frame, const Letterbox& letterbox, const Normalisation& normalisation, Size size,
                      HostPointer<float> input) {
  const PixelFormat& format = frame.format;
  InputWriter writer(letterbox, format.to_rgb, normalisation, size, input);
  const Rect& shown = writer.shown();
  std::array<BlendedPlane, kMaxPlanes> planes;
  for (const Component& component : format.components) {
    BlendedPlane& plane = planes[component.plane];
    const int first = column_tap(letterbox, component, shown.x).first;
    const int last = column_tap(letterbox, component, shown.right() - 1).second;
    plane.component = &component;
    plane.start = std::min(plane.start, component.offset + first * component.step);
    plane.end = std::max(plane.end, component.offset + last * component.step + format.sample_bytes);
    plane.samples.resize((plane.end - plane.start) / format.sample_bytes);
  }
  std::array<rows::Taps, 3> taps;
  for (int i = 0; i < 3; ++i) {
    const Component& component = format.components[i];
    taps[i] = column_taps(letterbox, shown, component, planes[component.plane].start, format.sample_bytes);
  }

  for (int y = shown.y; y < shown.bottom(); ++y) {
    for (BlendedPlane& plane : planes) {
      if (plane.component == nullptr) continue;
      const Tap tap = row_tap(letterbox, *plane.component, y);
      const auto& [data, stride] = frame.planes[plane.component->plane];
      const std::uint8_t* start = data.get() + plane.start;
      rows::blend(start + tap.first * stride, start + tap.second * stride, format.sample_bytes, tap.weight,
                  plane.samples);
    }
    for (int i = 0; i < 3; ++i)
      rows::resample(planes[format.components[i].plane].samples.data(), taps[i], writer.component(i).data());
    writer.write(y);
  }
}

}  // namespace gsttorch
