#include "engine/inference/cpu_letterbox.hpp"

#include <algorithm>
#include <cstring>
#include <vector>

#include "engine/core/view.hpp"

// Highway compiles this file once for each instruction set, and picks one at run time.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/inference/cpu_letterbox.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace gsttorch::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::ScalableTag<float>;
using Integers = hn::RebindToSigned<Floats>;
using Vector = hn::Vec<Floats>;

// One component's horizontal taps, as places in its plane's blended row. Padded to whole vectors.
struct ColumnTaps {
  std::vector<std::int32_t> first;
  std::vector<std::int32_t> second;
  std::vector<float> weight;
};

ColumnTaps column_taps(const Letterbox& box, const Component& component, int sample_bytes, std::size_t padded) {
  ColumnTaps taps{std::vector<std::int32_t>(padded), std::vector<std::int32_t>(padded), std::vector<float>(padded)};
  for (int i = 0; i < box.resized().width; ++i) {
    const Tap tap = column_tap(box, component, i);
    taps.first[i] = (component.offset + tap.first * component.step) / sample_bytes;
    taps.second[i] = (component.offset + tap.second * component.step) / sample_bytes;
    taps.weight[i] = tap.weight;
  }
  return taps;
}

template <class Sample>
void blend_rows(const std::uint8_t* upper, const std::uint8_t* lower, float weight, std::vector<float>& out) {
  const Floats floats;
  const hn::Rebind<Sample, Floats> samples;
  const auto widen = [&](const std::uint8_t* row, std::size_t index) HWY_ATTR {
    const auto loaded = hn::LoadU(samples, reinterpret_cast<const Sample*>(row) + index);
    return hn::ConvertTo(floats, hn::PromoteTo(Integers(), loaded));
  };
  const auto one = [](const std::uint8_t* row, std::size_t index) {
    Sample sample = 0;
    std::memcpy(&sample, row + index * sizeof(Sample), sizeof(Sample));
    return static_cast<float>(sample);
  };
  std::size_t i = 0;
  for (; i + hn::Lanes(floats) <= out.size(); i += hn::Lanes(floats)) {
    const Vector above = widen(upper, i);
    hn::StoreU(hn::MulAdd(hn::Sub(widen(lower, i), above), hn::Set(floats, weight), above), floats, &out[i]);
  }
  for (; i < out.size(); ++i) out[i] = mix(one(upper, i), one(lower, i), weight);
}

Vector resample(const std::vector<float>& row, const ColumnTaps& taps, std::size_t i) {
  const Floats floats;
  const Vector first = hn::GatherIndex(floats, row.data(), hn::LoadU(Integers(), &taps.first[i]));
  const Vector second = hn::GatherIndex(floats, row.data(), hn::LoadU(Integers(), &taps.second[i]));
  return hn::MulAdd(hn::Sub(second, first), hn::LoadU(floats, &taps.weight[i]), first);
}

Vector input_channel(int channel, const ColourMatrix& to_rgb, const Normalisation& normalisation, Vector a, Vector b,
                     Vector c) {
  const Floats floats;
  const int index = normalisation.rgb_index(channel);
  const Triple& row = to_rgb.rows[index];
  Vector value = hn::MulAdd(a, hn::Set(floats, row[0]), hn::Set(floats, to_rgb.offset[index]));
  value = hn::MulAdd(c, hn::Set(floats, row[2]), hn::MulAdd(b, hn::Set(floats, row[1]), value));
  value = hn::Clamp(value, hn::Zero(floats), hn::Set(floats, 255));
  return hn::Mul(hn::Sub(value, hn::Set(floats, normalisation.mean[channel])),
                 hn::Set(floats, normalisation.gain(channel)));
}

void store_upright(const float* line, int row, const Letterbox& box, Size size, float* input) {
  const auto place_of = [&](int column) {
    const Rect pixel = box.orientation.to_upright({column, row, 1, 1}, box.resized());
    return (std::ptrdiff_t{box.target.y + pixel.y} * size.width + box.target.x + pixel.x) * 3;
  };
  float* first = input + place_of(0);
  const std::ptrdiff_t step = place_of(1) - place_of(0);
  if (step == 3) {
    std::copy_n(line, box.resized().width * 3, first);
    return;
  }
  for (std::ptrdiff_t i = 0; i < box.resized().width; ++i) std::copy_n(line + i * 3, 3, first + i * step);
}

// Fills the letterbox's target. Rows are blended before columns, because that step reads memory in order.
HWY_MAYBE_UNUSED void write_picture(const HostFrame& frame, const Letterbox& box, const Normalisation& normalisation,
                                    Size size, float* input) {
  const Floats floats;
  const PixelFormat& format = frame.format;
  const std::size_t padded = hwy::RoundUpTo(box.resized().width, hn::Lanes(floats));
  std::array<ColumnTaps, 3> taps;
  std::array<std::vector<float>, kMaxPlanes> blended;
  std::array<const Component*, kMaxPlanes> component_in_plane{};
  for (int i = 0; i < 3; ++i) {
    const Component& component = format.components[i];
    taps[i] = column_taps(box, component, format.sample_bytes, padded);
    blended[component.plane].resize(plane_extent(format, frame.size, component.plane).width / format.sample_bytes);
    component_in_plane[component.plane] = &component;
  }
  const auto blend = format.sample_bytes == 1 ? blend_rows<std::uint8_t> : blend_rows<std::uint16_t>;
  std::vector<float> line(padded * 3);

  for (int y = 0; y < box.resized().height; ++y) {
    for (int index = 0; index < kMaxPlanes; ++index) {
      if (component_in_plane[index] == nullptr) continue;
      const Tap tap = row_tap(box, *component_in_plane[index], y);
      const auto& [data, stride] = frame.planes[index];
      blend(data.get() + tap.first * stride, data.get() + tap.second * stride, tap.weight, blended[index]);
    }
    for (std::size_t i = 0; i < padded; i += hn::Lanes(floats)) {
      const Vector a = resample(blended[format.components[0].plane], taps[0], i);
      const Vector b = resample(blended[format.components[1].plane], taps[1], i);
      const Vector c = resample(blended[format.components[2].plane], taps[2], i);
      hn::StoreInterleaved3(input_channel(0, format.to_rgb, normalisation, a, b, c),
                            input_channel(1, format.to_rgb, normalisation, a, b, c),
                            input_channel(2, format.to_rgb, normalisation, a, b, c), floats, &line[i * 3]);
    }
    store_upright(line.data(), y, box, size, input);
  }
}

}  // namespace
}  // namespace gsttorch::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gsttorch {
namespace {

HWY_EXPORT(write_picture);

void write_padding(const Rect& picture, const Normalisation& normalisation, Size size, float* input) {
  std::vector<float> line(std::size_t{3} * size.width);
  for (std::size_t i = 0; i < line.size(); ++i) line[i] = normalisation(static_cast<int>(i % 3), normalisation.padding);
  for (int y = 0; y < size.height; ++y) {
    float* row = input + y * line.size();
    const bool beside_picture = y >= picture.y && y < picture.bottom();
    std::copy_n(line.data(), 3 * (beside_picture ? picture.x : size.width), row);
    if (beside_picture)
      std::copy_n(line.data(), 3 * (size.width - picture.right()), row + std::ptrdiff_t{3} * picture.right());
  }
}

}  // namespace

void letterbox_on_cpu(const HostFrame& frame, const Letterbox& letterbox, const Normalisation& normalisation, Size size,
                      HostPointer<float> input) {
  write_padding(letterbox.target, normalisation, size, input.get());
  HWY_DYNAMIC_DISPATCH(write_picture)(frame, letterbox, normalisation, size, input.get());
}

}  // namespace gsttorch
#endif
