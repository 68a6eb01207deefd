// A constant-velocity Kalman filter for a box. It steps in seconds and its noise is in proportion to the box, so
// neither the frame rate nor the resolution matters.
#pragma once

#include <algorithm>
#include <cmath>

#include "engine/core/box.hpp"
#include "engine/core/homography.hpp"

namespace gsttorch {

class KalmanFilter {
 public:
  explicit KalmanFilter(const Box& measured)
      : x_{(measured.left + measured.right) / 2, 0, squared(kPositionNoise), 0, squared(kInitialVelocityNoise)},
        y_{(measured.top + measured.bottom) / 2, 0, squared(kPositionNoise), 0, squared(kInitialVelocityNoise)},
        width_{measured.width(), squared(kSizeNoise)},
        height_{measured.height(), squared(kSizeNoise)} {}

  void predict(float seconds) {
    // In perspective, a box that grows by some factor speeds up by the square of it.
    const float factor = 1 / (1 - std::min(growth_ * seconds, kMostGrowthInStep));
    for (PositionState* axis : {&x_, &y_}) {
      axis->velocity *= factor;
      axis->predict(seconds);
      axis->velocity *= factor;
    }
    for (float* value : {&width_.length, &height_.length, &growth_}) *value *= factor;
    width_.variance += squared(kSizeDrift) * seconds;
    height_.variance += squared(kSizeDrift) * seconds;
  }

  // A box of the wrong size gets more measurement noise: its object is probably half hidden, or shares the box with
  // another.
  void correct(const Box& measured) {
    const float noise_scale =
        1 + kMismatchNoise * (mismatch(measured.width(), width_.length) + mismatch(measured.height(), height_.length));
    x_.correct((measured.left + measured.right) / 2, squared(kPositionNoise * noise_scale));
    y_.correct((measured.top + measured.bottom) / 2, squared(kPositionNoise * noise_scale));
    width_.correct(measured.width(), squared(kSizeNoise * noise_scale));
    height_.correct(measured.height(), squared(kSizeNoise * noise_scale));
  }

  // How fast the box grows as its object comes nearer, in its own size a second. Below zero, it is going away.
  void set_growth(float growth) { growth_ = growth; }
  float growth() const { return growth_; }

  // Resets the position and the size, and keeps the velocity.
  void move_to(const Box& box) {
    x_.position = (box.left + box.right) / 2;
    y_.position = (box.top + box.bottom) / 2;
    width_.length = box.width();
    height_.length = box.height();
  }

  // Adds the process noise of a manoeuvre of about `sizes` over the last `seconds`, so that the next correction follows
  // it.
  void allow_for_manoeuvre(float sizes, float seconds) {
    for (PositionState* axis : {&x_, &y_}) {
      axis->position_variance += squared(sizes);
      axis->covariance += squared(sizes) / seconds;
      axis->velocity_variance += squared(sizes / seconds);
    }
  }

  // For when the whole picture moves.
  void shift(Position by, Position faster_by) {
    x_.position += by.x;
    y_.position += by.y;
    x_.velocity += faster_by.x;
    y_.velocity += faster_by.y;
  }

  void scale(float across, float down) {
    for (float* value : {&x_.position, &x_.velocity, &width_.length}) *value *= across;
    for (float* value : {&y_.position, &y_.velocity, &height_.length}) *value *= down;
  }

  Box box() const {
    return Box{x_.position, y_.position, x_.position, y_.position}.grown(width_.length / 2, height_.length / 2);
  }

  // The predicted box after this time.
  Box box_after(float seconds) const {
    KalmanFilter later = *this;
    later.predict(seconds);
    return later.box();
  }

  // In pixels a second.
  Position velocity() const { return {x_.velocity, y_.velocity}; }
  float speed() const { return std::hypot(x_.velocity, y_.velocity); }

  // The standard deviation of the position, as a share of its size.
  float uncertainty() const { return std::sqrt(x_.position_variance); }

 private:
  // Standard deviations, in box sizes and seconds.
  static constexpr float kPositionNoise = 0.076F;
  static constexpr float kSizeNoise = 0.11F;
  static constexpr float kInitialVelocityNoise = 2.0F;
  static constexpr float kPositionDrift = 0.1F;
  static constexpr float kVelocityDrift = 0.58F;
  static constexpr float kSizeDrift = 0.2F;

  static constexpr float kMismatchNoise = 2.0F;
  static constexpr float kMostGrowthInStep = 0.3F;

  static constexpr float squared(float value) { return value * value; }
  static float mismatch(float a, float b) { return std::abs(a - b) / std::max(a, b); }

  // A constant velocity, disturbed by white noise. The axes are independent, so no matrix is larger than 2 by 2.
  struct PositionState {
    float position;
    float velocity;
    float position_variance;
    float covariance;
    float velocity_variance;

    void predict(float seconds) {
      const float noise = squared(kVelocityDrift) * seconds;
      position += velocity * seconds;
      position_variance +=
          seconds * (2 * covariance + seconds * (velocity_variance + noise / 3) + squared(kPositionDrift));
      covariance += seconds * (velocity_variance + noise / 2);
      velocity_variance += noise;
    }

    void correct(float measured, float error_variance) {
      const float position_gain = position_variance / (position_variance + error_variance);
      const float velocity_gain = covariance / (position_variance + error_variance);
      velocity += velocity_gain * (measured - position);
      position += position_gain * (measured - position);
      velocity_variance -= velocity_gain * covariance;
      covariance *= 1 - position_gain;
      position_variance *= 1 - position_gain;
    }
  };

  // A size has no velocity of its own: a box shrinks as its object is hidden, and would go on shrinking while it is
  // lost.
  struct SizeState {
    float length;
    float variance;

    void correct(float measured, float error_variance) {
      const float gain = variance / (variance + error_variance);
      length += gain * (measured - length);
      variance *= 1 - gain;
    }
  };

  PositionState x_;
  PositionState y_;
  SizeState width_;
  SizeState height_;
  float growth_ = 0;
};

}  // namespace gsttorch
