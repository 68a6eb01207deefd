#include "engine/backends/cpu/pixel_rows.hpp"

#include <algorithm>
#include <cstring>

// Highway compiles this file once for each instruction set, and picks one at run time.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/backends/cpu/pixel_rows.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace gsttorch::rows::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::CappedTag<float, padded(1)>;
using Integers = hn::RebindToSigned<Floats>;
using Vector = hn::Vec<Floats>;

template <class Sample>
Sample sample_at(const std::uint8_t* place) {
  Sample sample = 0;
  std::memcpy(&sample, place, sizeof(Sample));
  return sample;
}

// Loads the first of every kStride samples.
template <class Sample, int kStride>
Vector load_samples(const std::uint8_t* place) {
  const hn::Rebind<Sample, Floats> samples;
  const auto* start = reinterpret_cast<const Sample*>(place);
  auto wanted = hn::Zero(samples);
  [[maybe_unused]] auto second = wanted;
  [[maybe_unused]] auto third = wanted;
  [[maybe_unused]] auto fourth = wanted;
  if constexpr (kStride == 1) wanted = hn::LoadU(samples, start);
  if constexpr (kStride == 2) hn::LoadInterleaved2(samples, start, wanted, second);
  if constexpr (kStride == 3) hn::LoadInterleaved3(samples, start, wanted, second, third);
  if constexpr (kStride == 4) hn::LoadInterleaved4(samples, start, wanted, second, third, fourth);
  return hn::ConvertTo(Floats(), hn::PromoteTo(Integers(), wanted));
}

Vector mixed(Vector first, Vector second, Vector weight) {
  return hn::MulAdd(hn::Sub(second, first), weight, first);
}

template <class Sample>
void blend_samples(const std::uint8_t* upper, const std::uint8_t* lower, float weight, std::span<float> out) {
  const Floats floats;
  std::size_t i = 0;
  for (; i + hn::Lanes(floats) <= out.size(); i += hn::Lanes(floats)) {
    const Vector above = load_samples<Sample, 1>(upper + i * sizeof(Sample));
    const Vector below = load_samples<Sample, 1>(lower + i * sizeof(Sample));
    hn::StoreU(mixed(above, below, hn::Set(floats, weight)), floats, &out[i]);
  }
  for (; i < out.size(); ++i)
    out[i] = mix(sample_at<Sample>(upper + i * sizeof(Sample)), sample_at<Sample>(lower + i * sizeof(Sample)), weight);
}

HWY_MAYBE_UNUSED void blend_row(const std::uint8_t* upper, const std::uint8_t* lower, int sample_bytes, float weight,
                                std::span<float> out) {
  (sample_bytes == 1 ? blend_samples<std::uint8_t> : blend_samples<std::uint16_t>)(upper, lower, weight, out);
}

// Returns how many samples it has read. It leaves the last, since a load reads on to the next sample.
template <class Sample, int kStride>
std::size_t widen_vectors(const std::uint8_t* first, std::span<float> out) {
  const Floats floats;
  std::size_t i = 0;
  for (; i + hn::Lanes(floats) < out.size(); i += hn::Lanes(floats))
    hn::StoreU(load_samples<Sample, kStride>(first + i * kStride * sizeof(Sample)), floats, &out[i]);
  return i;
}

template <class Sample>
void widen_samples(const std::uint8_t* first, std::size_t step, std::span<float> out) {
  std::size_t i = 0;
  if (step == 1 * sizeof(Sample)) i = widen_vectors<Sample, 1>(first, out);
  if (step == 2 * sizeof(Sample)) i = widen_vectors<Sample, 2>(first, out);
  if (step == 3 * sizeof(Sample)) i = widen_vectors<Sample, 3>(first, out);
  if (step == 4 * sizeof(Sample)) i = widen_vectors<Sample, 4>(first, out);
  for (; i < out.size(); ++i) out[i] = sample_at<Sample>(first + i * step);
}

HWY_MAYBE_UNUSED void widen_row(const std::uint8_t* first, int sample_bytes, int step, std::span<float> out) {
  (sample_bytes == 1 ? widen_samples<std::uint8_t> : widen_samples<std::uint16_t>)(first, step, out);
}

// A stretch of a warped row. It is located, fetched and mixed in three loops, of which only the second is scalar.
struct WarpedRun {
  static constexpr std::size_t kLength = 64;
  template <class Value>
  using Values = std::array<Value, kLength>;

  Values<std::int32_t> column;  // Negative outside the source.
  Values<std::int32_t> row;
  Values<float> across;
  Values<float> down;
  std::array<Values<std::int32_t>, 4> corners;
};

void locate(const WarpedComponent& picture, int left, int row, std::size_t count, WarpedRun& run) {
  const Floats floats;
  const auto all = [&](auto value) HWY_ATTR { return hn::Set(floats, static_cast<float>(value)); };
  const std::array<float, 9>& matrix = picture.to_frame.matrix;
  const Rect& source = picture.source;
  for (std::size_t i = 0; i < count; i += hn::Lanes(floats)) {
    const Vector columns = hn::Add(hn::Iota(floats, 0), all(left + i));
    const auto times_row = [&](int first) HWY_ATTR {
      return hn::MulAdd(columns, all(matrix[first]),
                        all(matrix[first + 1] * static_cast<float>(row) + matrix[first + 2]));
    };
    const Vector x = hn::Div(times_row(0), times_row(6));
    const Vector y = hn::Div(times_row(3), times_row(6));
    const auto is_inside = hn::And(hn::And(hn::Ge(x, all(source.x)), hn::Lt(x, all(source.right()))),
                                   hn::And(hn::Ge(y, all(source.y)), hn::Lt(y, all(source.bottom()))));
    const auto store_tap = [&](Vector position, const SampleGrid& grid, std::int32_t* first, float* weight) HWY_ATTR {
      const Vector free = hn::MulSub(position, all(grid.scale), all(grid.shift));
      const Vector index = hn::IfThenElse(is_inside, hn::Clamp(free, all(grid.lowest), all(grid.highest)), all(-1));
      hn::StoreU(hn::ConvertTo(Integers(), index), Integers(), first);
      hn::StoreU(hn::Sub(index, hn::Floor(index)), floats, weight);
    };
    store_tap(x, picture.across, &run.column[i], &run.across[i]);
    store_tap(y, picture.down, &run.row[i], &run.down[i]);
  }
}

template <class Sample>
void fetch(const HostFrame& frame, const WarpedComponent& picture, std::size_t count, WarpedRun& run) {
  const std::uint8_t* start = frame.row(picture.component, 0);
  const std::ptrdiff_t stride = frame.planes[picture.component.plane].stride;
  const std::ptrdiff_t step = picture.component.step;
  const int last_column = picture.across.highest;
  const int last_row = picture.down.highest;
  for (std::size_t i = 0; i < count; ++i) {
    if (run.column[i] < 0) continue;
    const std::uint8_t* corner = start + run.row[i] * stride + run.column[i] * step;
    const std::ptrdiff_t right = run.column[i] < last_column ? step : 0;
    const std::ptrdiff_t below = run.row[i] < last_row ? stride : 0;
    run.corners[0][i] = sample_at<Sample>(corner);
    run.corners[1][i] = sample_at<Sample>(corner + below);
    run.corners[2][i] = sample_at<Sample>(corner + right);
    run.corners[3][i] = sample_at<Sample>(corner + right + below);
  }
}

HWY_MAYBE_UNUSED void warp_row(const HostFrame& frame, const WarpedComponent& picture, int left, int row,
                               std::span<float> out) {
  const Floats floats;
  WarpedRun run{};
  for (std::size_t done = 0; done < out.size(); done += WarpedRun::kLength) {
    const std::size_t count = std::min(WarpedRun::kLength, out.size() - done);
    locate(picture, left + static_cast<int>(done), row, count, run);
    (frame.format.sample_bytes == 1 ? fetch<std::uint8_t> : fetch<std::uint16_t>)(frame, picture, count, run);
    for (std::size_t i = 0; i < count; i += hn::Lanes(floats)) {
      const auto load = [&](const WarpedRun::Values<std::int32_t>& values)
                            HWY_ATTR { return hn::ConvertTo(floats, hn::LoadU(Integers(), &values[i])); };
      const Vector down = hn::LoadU(floats, &run.down[i]);
      const Vector value =
          mixed(mixed(load(run.corners[0]), load(run.corners[1]), down),
                mixed(load(run.corners[2]), load(run.corners[3]), down), hn::LoadU(floats, &run.across[i]));
      const auto is_outside = hn::Lt(load(run.column), hn::Zero(floats));
      hn::StoreU(hn::IfThenElse(is_outside, hn::Set(floats, picture.padding), value), floats, &out[done + i]);
    }
  }
}

HWY_MAYBE_UNUSED void resample_row(const float* row, const Taps& taps, float* out) {
  const Floats floats;
  for (std::size_t i = 0; i < taps.weight.size(); i += hn::Lanes(floats)) {
    const Vector first = hn::GatherIndex(floats, row, hn::LoadU(Integers(), &taps.first[i]));
    const Vector second = hn::GatherIndex(floats, row, hn::LoadU(Integers(), &taps.second[i]));
    hn::StoreU(mixed(first, second, hn::LoadU(floats, &taps.weight[i])), floats, out + i);
  }
}

template <class Tag>
void store_sum(Tag tag, hn::Vec<Tag> sum, PassEnd end, float* out) {
  if (end.rounds) sum = hn::Floor(hn::Add(sum, hn::Set(tag, 0.5F)));
  hn::StoreU(hn::Clamp(sum, hn::Zero(tag), hn::Set(tag, end.highest)), tag, out);
}

// Each sample is multiplied into a whole band, zeros included. That needs no gather, and no sum across a vector.
HWY_MAYBE_UNUSED void filter_rows_across(std::span<const float> in, const Bands& bands, PassEnd end,
                                         std::span<float> out) {
  static_assert(kRowsAtOnce == 4);
  const hn::CappedTag<float, Bands::kWidth> band;
  const std::size_t in_length = in.size() / kRowsAtOnce;
  const std::size_t out_length = out.size() / kRowsAtOnce;
  const float* weights = bands.weights.data();
  float* results = out.data();
  for (const auto [first, count] : bands.runs) {
    for (std::size_t lane = 0; lane < Bands::kWidth; lane += hn::Lanes(band)) {
      auto a = hn::Zero(band);
      auto b = a;
      auto c = a;
      auto d = a;
      const float* samples = &in[first];
      for (std::ptrdiff_t i = 0; i < count; ++i) {
        const auto weight = hn::LoadU(band, weights + i * Bands::kWidth + lane);
        a = hn::MulAdd(weight, hn::Set(band, samples[i]), a);
        b = hn::MulAdd(weight, hn::Set(band, samples[i + in_length]), b);
        c = hn::MulAdd(weight, hn::Set(band, samples[i + 2 * in_length]), c);
        d = hn::MulAdd(weight, hn::Set(band, samples[i + 3 * in_length]), d);
      }
      store_sum(band, a, end, results + lane);
      store_sum(band, b, end, results + lane + out_length);
      store_sum(band, c, end, results + lane + 2 * out_length);
      store_sum(band, d, end, results + lane + 3 * out_length);
    }
    weights += std::ptrdiff_t{count} * Bands::kWidth;
    results += Bands::kWidth;
  }
}

HWY_MAYBE_UNUSED void filter_rows_down(std::span<const float* const> in, const float* weights, PassEnd end,
                                       std::span<float> out) {
  const Floats floats;
  for (std::size_t x = 0; x < out.size(); x += hn::Lanes(floats)) {
    Vector sum = hn::Zero(floats);
    for (std::size_t i = 0; i < in.size(); ++i)
      sum = hn::MulAdd(hn::Set(floats, weights[i]), hn::LoadU(floats, in[i] + x), sum);
    store_sum(floats, sum, end, &out[x]);
  }
}

// The values are copies, so that the compiler need not load them again after each store.
struct ChannelFormula {
  Triple row;
  float offset;
  float mean;
  float gain;
};

Vector input_channel(const ChannelFormula& formula, Vector a, Vector b, Vector c) {
  const Floats floats;
  Vector value = hn::MulAdd(a, hn::Set(floats, formula.row[0]), hn::Set(floats, formula.offset));
  value = hn::MulAdd(c, hn::Set(floats, formula.row[2]), hn::MulAdd(b, hn::Set(floats, formula.row[1]), value));
  value = hn::Clamp(value, hn::Zero(floats), hn::Set(floats, 255));
  return hn::Mul(hn::Sub(value, hn::Set(floats, formula.mean)), hn::Set(floats, formula.gain));
}

HWY_MAYBE_UNUSED void row_to_channels(const std::array<std::vector<float>, 3>& components, const ColourMatrix& to_rgb,
                                      const Normalisation& normalisation, float* out) {
  const Floats floats;
  std::array<ChannelFormula, 3> formulas{};
  for (int channel = 0; channel < 3; ++channel) {
    const int index = normalisation.rgb_index(channel);
    formulas[channel] = {to_rgb.rows[index], to_rgb.offset[index], normalisation.mean[channel],
                         normalisation.gain(channel)};
  }
  for (std::size_t i = 0; i < components[0].size(); i += hn::Lanes(floats)) {
    const Vector a = hn::LoadU(floats, &components[0][i]);
    const Vector b = hn::LoadU(floats, &components[1][i]);
    const Vector c = hn::LoadU(floats, &components[2][i]);
    hn::StoreInterleaved3(input_channel(formulas[0], a, b, c), input_channel(formulas[1], a, b, c),
                          input_channel(formulas[2], a, b, c), floats, out + i * 3);
  }
}

}  // namespace
}  // namespace gsttorch::rows::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gsttorch::rows {
namespace {

HWY_EXPORT(blend_row);
HWY_EXPORT(widen_row);
HWY_EXPORT(warp_row);
HWY_EXPORT(resample_row);
HWY_EXPORT(filter_rows_across);
HWY_EXPORT(filter_rows_down);
HWY_EXPORT(row_to_channels);

}  // namespace

void blend(const std::uint8_t* upper, const std::uint8_t* lower, int sample_bytes, float weight, std::span<float> out) {
  HWY_DYNAMIC_DISPATCH(blend_row)(upper, lower, sample_bytes, weight, out);
}

void widen(const std::uint8_t* first, int sample_bytes, int step, std::span<float> out) {
  HWY_DYNAMIC_DISPATCH(widen_row)(first, sample_bytes, step, out);
}

void warp(const HostFrame& frame, const WarpedComponent& picture, int left, int row, std::span<float> out) {
  HWY_DYNAMIC_DISPATCH(warp_row)(frame, picture, left, row, out);
}

void resample(const float* row, const Taps& taps, float* out) {
  HWY_DYNAMIC_DISPATCH(resample_row)(row, taps, out);
}

void filter_across(std::span<const float> in, const Bands& bands, PassEnd end, std::span<float> out) {
  HWY_DYNAMIC_DISPATCH(filter_rows_across)(in, bands, end, out);
}

void filter_down(std::span<const float* const> in, const float* weights, PassEnd end, std::span<float> out) {
  HWY_DYNAMIC_DISPATCH(filter_rows_down)(in, weights, end, out);
}

void to_channels(const std::array<std::vector<float>, 3>& components, const ColourMatrix& to_rgb,
                 const Normalisation& normalisation, float* out) {
  HWY_DYNAMIC_DISPATCH(row_to_channels)(components, to_rgb, normalisation, out);
}

}  // namespace gsttorch::rows
#endif
