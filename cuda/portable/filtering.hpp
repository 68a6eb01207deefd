// Antialiased resizing, for models whose scores depend on the filter that they were trained with.
#pragma once

#include <algorithm>
#include <cmath>

#include "cuda/portable/sampling.hpp"
#include "cuda/portable/warping.hpp"

namespace gsttorch {

// Whether a region takes the routines of this file. The others take the faster ones of sampling.hpp.
GSTTORCH_PORTABLE inline bool is_filtered(const Letterbox& box, Interpolation interpolation) {
  return box.is_warped || interpolation != Interpolation::bilinear;
}

// All that decides the weights along one axis of one component, before the picture is turned upright.
struct FilterAxis {
  Interpolation interpolation = Interpolation::bilinear;
  int start = 0;
  int pixels = 0;
  int outputs = 0;
  int shift = 0;  // As in Subsampling.
  bool cosited = false;
  // Only the Gaussian uses these two. It keeps the scale from before the target was rounded, as OWLv2 does.
  bool mirrored = false;
  float step = 1;
  bool operator==(const FilterAxis&) const = default;
};

GSTTORCH_PORTABLE inline FilterAxis filter_axis(Interpolation interpolation, const Letterbox& box,
                                                const Component& component, bool is_column) {
  const int outputs = is_column ? box.resized().width : box.resized().height;
  if (box.is_warped) {
    const Size picture = upright_size(box, interpolation);
    const int pixels = is_column ? picture.width : picture.height;
    return {
        interpolation, 0, pixels, outputs, 0, false, false, static_cast<float>(pixels) / static_cast<float>(outputs)};
  }
  const Subsampling spacing = is_column ? component.across : component.down;
  return {interpolation,
          is_column ? box.source.x : box.source.y,
          is_column ? box.source.width : box.source.height,
          outputs,
          spacing.shift,
          spacing.cosited,
          is_column ? box.orientation.mirror_x : box.orientation.mirror_y,
          1 / (is_column != box.orientation.transpose ? box.scale_x : box.scale_y)};
}

// The samples of one component, along one axis, that make one output. Neither end falls as the output rises.
class FilterSpan {
 public:
  GSTTORCH_PORTABLE FilterSpan(const FilterAxis& axis, int output)
      : interpolation_(axis.interpolation),
        is_halved_(axis.shift != 0),
        cosited_(axis.cosited),
        first_pixel_(axis.start),
        last_pixel_(axis.start + axis.pixels - 1) {
    if (interpolation_ == Interpolation::gaussian) {
      place_gaussian(axis, output);
    } else {
      place_as_pillow(axis, output);
    }
  }

  GSTTORCH_PORTABLE int first() const { return first_; }
  GSTTORCH_PORTABLE int last() const { return last_; }

  // For a sample from first() to last(). The weights add up to 1.
  GSTTORCH_PORTABLE float weight(int sample) const {
    if (interpolation_ == Interpolation::gaussian) return gain_ * blurred_weight(sample);
    return gain_ * (is_halved_ ? chroma_weight(sample) : pixel_weight(sample));
  }

 private:
  GSTTORCH_PORTABLE void place_as_pillow(const FilterAxis& axis, int output) {
    // Positions are whole numbers of 1 / `unit` pixels, so that every device picks the same samples.
    const int unit = 2 * axis.outputs;
    const int lobe = 2 * std::max(axis.pixels, axis.outputs);
    const int reach = interpolation_ == Interpolation::bicubic ? 2 * lobe : lobe;
    const int centre = (2 * output + 1) * axis.pixels;
    const int to_nearest = axis.outputs - centre % unit;
    nearest_ = axis.start + centre / unit;
    offset_ = static_cast<float>(to_nearest) / static_cast<float>(lobe);
    spread_ = static_cast<float>(unit) / static_cast<float>(lobe);
    first_ = std::max(nearest_ - (reach + to_nearest - 1) / unit, first_pixel_);
    last_ = std::min(nearest_ + (reach - to_nearest - 1) / unit, last_pixel_);
    float total = 0;
    for (int pixel = first_; pixel <= last_; ++pixel) total += pixel_weight(pixel);
    gain_ = 1 / total;
    if (!is_halved_) return;
    first_ = std::max(first_ - (cosited_ ? 0 : 1), first_pixel_) >> 1;
    last_ = std::min(last_ + 1, last_pixel_) >> 1;
  }

  GSTTORCH_PORTABLE float pixel_weight(int pixel) const {
    const float x = fabsf(static_cast<float>(pixel - nearest_) * spread_ + offset_);
    if (interpolation_ != Interpolation::bicubic) return x < 1 ? 1 - x : 0;
    if (x < 1) return (1.5F * x - 2.5F) * x * x + 1;
    return x < 2 ? -0.5F * (x - 1) * (x - 2) * (x - 2) : 0;
  }

  // Python resizes a picture whose chroma a decoder has interpolated. So a sample weighs what its pixels weigh.
  GSTTORCH_PORTABLE float chroma_weight(int sample) const {
    const auto of_pixel = [&](int pixel, float share) {
      return pixel < first_pixel_ || pixel > last_pixel_ ? 0 : share * pixel_weight(pixel);
    };
    const float left = cosited_ || sample == first_pixel_ >> 1 ? 1 : 0.75F;
    const float right = sample == last_pixel_ >> 1 ? 1 : cosited_ ? 0.5F : 0.75F;
    const float own = of_pixel(2 * sample, left) + of_pixel(2 * sample + 1, right);
    if (cosited_) return own + of_pixel(2 * sample - 1, 0.5F);
    return own + of_pixel(2 * sample - 1, 0.25F) + of_pixel(2 * sample + 2, 0.25F);
  }

  GSTTORCH_PORTABLE void place_gaussian(const FilterAxis& axis, int output) {
    // As in to_frame(), distances count from the upright picture's corner.
    const auto length = static_cast<float>(axis.pixels);
    const auto upright = static_cast<float>(axis.mirrored ? axis.outputs - 1 - output : output);
    const float distance = fminf((upright + 0.5F) * axis.step, length);
    const SampleGrid grid(axis.start, axis.pixels, {axis.shift, axis.cosited});
    const Tap tap = grid.tap_at(static_cast<float>(axis.start) + (axis.mirrored ? length - distance : distance));
    nearest_ = tap.first;
    offset_ = tap.weight;
    spread_ = fmaxf((axis.step * grid.scale - 1) / 2, 0);
    const auto reach = static_cast<int>(ceilf(3 * spread_));
    first_ = std::max(nearest_ - reach, grid.lowest);
    last_ = std::min(nearest_ + reach + 1, grid.highest);
    float total = 0;
    for (int sample = first_; sample <= last_; ++sample) total += blurred_weight(sample);
    gain_ = 1 / total;
  }

  GSTTORCH_PORTABLE float blurred_weight(int sample) const {
    const auto bell = [&](int samples) {
      const auto distance = static_cast<float>(samples);
      if (samples == 0) return 1.0F;
      return fabsf(distance) > ceilf(3 * spread_) ? 0 : expf(-distance * distance / (2 * spread_ * spread_));
    };
    return mix(bell(sample - nearest_), bell(sample - nearest_ - 1), offset_);
  }

  Interpolation interpolation_;
  bool is_halved_;
  bool cosited_;
  int first_pixel_;  // Of the whole source.
  int last_pixel_;
  int first_ = 0;
  int last_ = 0;
  // Pillow's filters see the pixel `nearest_` at `offset_`, and each further one `spread_` on. The Gaussian's centre is
  // `offset_` past the sample `nearest_`, and `spread_` is its standard deviation.
  int nearest_ = 0;
  float offset_ = 0;
  float spread_ = 1;
  float gain_ = 1;
};

// What happens to a sum after each of the two passes. Pillow stores whole RGB values. Rounding YUV would not give the
// same values, and would only add noise.
struct PassEnd {
  bool rounds;
  float highest;

  GSTTORCH_PORTABLE PassEnd(Interpolation interpolation, const Letterbox& box, const PixelFormat& format)
      : rounds(interpolation != Interpolation::gaussian && !box.is_warped && format.from_rgb.rows[1][0] >= 0),
        highest(format.sample_bytes == 1 ? 255.0F : 65535.0F) {}

  GSTTORCH_PORTABLE float operator()(float sum) const { return clamped(rounds ? floorf(sum + 0.5F) : sum, 0, highest); }
};

// Like input_pixel(), for a region that is_filtered(). It filters each row, and then the column.
template <Space S>
GSTTORCH_PORTABLE Triple filtered_pixel(const Frame<S>& frame, const Letterbox& box, Interpolation interpolation,
                                        const Normalisation& normalise, int x, int y) {
  if (!box.target.contains(x, y))
    return input_channels(normalise, {normalise.padding, normalise.padding, normalise.padding});
  const Rect pixel = box.orientation.to_stored({x - box.target.x, y - box.target.y, 1, 1}, box.resized());
  const PassEnd end_pass(interpolation, box, frame.format);
  const auto filtered = [&](const FilterSpan& footprint, const auto& value_at) {
    float sum = 0;
    for (int i = footprint.first(); i <= footprint.last(); ++i) sum += footprint.weight(i) * value_at(i);
    return end_pass(sum);
  };
  Triple samples{};
  for (int i = 0; i < 3; ++i) {
    const Component& component = frame.format.components[i];
    const WarpedComponent warped(frame.format, i, box, upright_size(box, interpolation), normalise.padding);
    const FilterSpan across(filter_axis(interpolation, box, component, true), pixel.x);
    samples[i] = filtered(FilterSpan(filter_axis(interpolation, box, component, false), pixel.y), [&](int row) {
      return filtered(across, [&](int column) {
        return box.is_warped ? warped.at(frame, column, row) : static_cast<float>(frame.load(component, column, row));
      });
    });
  }
  return input_channels(normalise, clamped_rgb(frame.format.to_rgb, samples));
}

}  // namespace gsttorch
