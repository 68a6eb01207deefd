// Measures how long an object has been missing. Time in which no model ran does not count.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

namespace gsttorch {

class ObservationClock {
 public:
  struct Reading {
    double seconds = 0;
    std::int64_t frames = 0;
  };

  // For each frame in which a model looked for objects. `seconds` never goes back.
  void observe(double seconds) {
    const double step = seconds - last_.value_or(seconds);
    const double longest = std::max(kShortestOutage, kOutageInSteps * usual_step_);
    after_outage_ = usual_step_ > 0 && step > longest;
    // The frames that a stall held up come all at once, and a source may stamp them as they come.
    const bool in_burst = step < kShortestStep && usual_step_ > 2 * kShortestStep;
    step_ = after_outage_ || in_burst ? usual_step_ : step;
    // These two move it a little as well, since the rate may have changed for good.
    const double weight = in_burst ? kSmoothingInBurst : kSmoothing;
    usual_step_ += usual_step_ > 0 ? weight * (std::min(step, longest) - usual_step_) : step;
    now_ = {now_.seconds + step_, now_.frames + 1};
    last_ = seconds;
  }

  Reading now() const { return now_; }
  // Whether the latest observed frame came much later than usual.
  bool after_outage() const { return after_outage_; }
  // The time that the latest observed frame stands for.
  double step() const { return step_; }

  // Whether an object has been missing for longer than this, before the latest observed frame. Models miss an object
  // now and then, so one frame is never enough.
  bool missed_for(double seconds, Reading seen) const {
    return now_.frames - seen.frames > 2 && now_.seconds - seen.seconds > seconds;
  }

  // For an object that no model looked for in the latest observed frame, which therefore did not miss it.
  static void leave_out_frame(Reading& seen) { ++seen.frames; }

 private:
  static constexpr double kShortestOutage = 0.5;
  static constexpr double kOutageInSteps = 3;
  static constexpr double kShortestStep = 0.003;
  static constexpr double kSmoothing = 0.25;
  static constexpr double kSmoothingInBurst = 0.01;

  std::optional<double> last_;
  double usual_step_ = 0;
  double step_ = 0;
  bool after_outage_ = false;
  Reading now_;
};

}  // namespace gsttorch
