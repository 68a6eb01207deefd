// A Kalman filter for a box. It goes by seconds, and its noise is in proportion to the box, so neither the frame rate
// nor the resolution matters.
#pragma once

#include <cmath>

#include "engine/core/box.hpp"

namespace gsttorch {

class Motion {
 public:
  explicit Motion(const Box& seen)
      : x_{(seen.left + seen.right) / 2, 0, squared(kPlaceError), 0, squared(kFirstSpeed)},
        y_{(seen.top + seen.bottom) / 2, 0, squared(kPlaceError), 0, squared(kFirstSpeed)},
        width_{seen.width(), squared(kSizeError)},
        height_{seen.height(), squared(kSizeError)} {}

  void advance(float seconds) {
    x_.advance(seconds);
    y_.advance(seconds);
    width_.variance += squared(kSizeDrift) * seconds;
    height_.variance += squared(kSizeDrift) * seconds;
  }

  // A box of the wrong size is believed less: its object is probably half hidden, or shares the box with another.
  void correct(const Box& seen) {
    const float doubt = 1 + kDoubt * (mismatch(seen.width(), width_.length) + mismatch(seen.height(), height_.length));
    x_.correct((seen.left + seen.right) / 2, squared(kPlaceError * doubt));
    y_.correct((seen.top + seen.bottom) / 2, squared(kPlaceError * doubt));
    width_.correct(seen.width(), squared(kSizeError * doubt));
    height_.correct(seen.height(), squared(kSizeError * doubt));
  }

  // Takes this box for its own, and keeps its speed.
  void move_to(const Box& box) {
    x_.place = (box.left + box.right) / 2;
    y_.place = (box.top + box.bottom) / 2;
    width_.length = box.width();
    height_.length = box.height();
  }

  // As if its speed had changed by about `sizes` over the last `seconds`, so that the next correction follows that.
  void allow_for_swerve(float sizes, float seconds) {
    for (Course* course : {&x_, &y_}) {
      course->place_variance += squared(sizes);
      course->covariance += squared(sizes) / seconds;
      course->speed_variance += squared(sizes / seconds);
    }
  }

  void scale(float across, float down) {
    for (float* value : {&x_.place, &x_.speed, &width_.length}) *value *= across;
    for (float* value : {&y_.place, &y_.speed, &height_.length}) *value *= down;
  }

  Box box() const { return Box{x_.place, y_.place, x_.place, y_.place}.grown(width_.length / 2, height_.length / 2); }

  // Where it will be after so long.
  Box box_after(float seconds) const {
    Motion later = *this;
    later.advance(seconds);
    return later.box();
  }

  // In pixels a second.
  float speed() const { return std::hypot(x_.speed, y_.speed); }

  // The standard deviation of its place, as a share of its size.
  float uncertainty() const { return std::sqrt(x_.place_variance); }

 private:
  // Standard deviations, in box sizes and seconds.
  static constexpr float kPlaceError = 0.076F;
  static constexpr float kSizeError = 0.11F;
  static constexpr float kFirstSpeed = 2.0F;
  static constexpr float kPlaceDrift = 0.1F;
  static constexpr float kSpeedDrift = 0.58F;
  static constexpr float kSizeDrift = 0.2F;

  static constexpr float kDoubt = 2.0F;

  static constexpr float squared(float value) { return value * value; }
  static float mismatch(float a, float b) { return std::abs(a - b) / std::max(a, b); }

  // A steady speed, disturbed by white noise. The axes are independent, so no matrix is larger than 2 by 2.
  struct Course {
    float place;
    float speed;
    float place_variance;
    float covariance;
    float speed_variance;

    void advance(float seconds) {
      const float noise = squared(kSpeedDrift) * seconds;
      place += speed * seconds;
      place_variance += seconds * (2 * covariance + seconds * (speed_variance + noise / 3) + squared(kPlaceDrift));
      covariance += seconds * (speed_variance + noise / 2);
      speed_variance += noise;
    }

    void correct(float seen, float error_variance) {
      const float place_gain = place_variance / (place_variance + error_variance);
      const float speed_gain = covariance / (place_variance + error_variance);
      speed += speed_gain * (seen - place);
      place += place_gain * (seen - place);
      speed_variance -= speed_gain * covariance;
      covariance *= 1 - place_gain;
      place_variance *= 1 - place_gain;
    }
  };

  // A size has no speed: a box shrinks as its object is hidden, and would go on shrinking while it is lost.
  struct Extent {
    float length;
    float variance;

    void correct(float seen, float error_variance) {
      const float gain = variance / (variance + error_variance);
      length += gain * (seen - length);
      variance *= 1 - gain;
    }
  };

  Course x_;
  Course y_;
  Extent width_;
  Extent height_;
};

}  // namespace gsttorch
