#include "gst/base/inference/stats_timer.hpp"

#include <mutex>

#include "gst/base/messages.hpp"
#include "gst/base/owned.hpp"

namespace gsttorch {

// The clock shares ownership, since its callback may begin even after it was unscheduled.
class StatsTimer::Poster {
 public:
  Poster(GstElement* element, std::shared_ptr<InferenceStats> stats) : element_(element), stats_(std::move(stats)) {}

  void post() {
    const std::scoped_lock lock(mutex_);
    if (element_ == nullptr) return;
    const ObjectPtr<GstElement> element(GST_ELEMENT(gst_object_ref(element_)));
    guarded(element.get(), [&] {
      gst_element_post_message(element.get(),
                               gst_message_new_element(GST_OBJECT(element.get()), stats_->to_structure(element.get())));
    });
  }

  void stop() {
    const std::scoped_lock lock(mutex_);
    element_ = nullptr;
  }

 private:
  std::recursive_mutex mutex_;  // A bus handler may stop the element.
  GstElement* element_;
  std::shared_ptr<InferenceStats> stats_;
};

StatsTimer::StatsTimer(GstElement* element, std::shared_ptr<InferenceStats> stats, int milliseconds)
    : poster_(std::make_shared<Poster>(element, std::move(stats))) {
  using Share = std::shared_ptr<Poster>;
  auto share = std::make_unique<Share>(poster_);
  const ObjectPtr<GstClock> clock(gst_system_clock_obtain());
  const GstClockTime interval = milliseconds * GST_MSECOND;
  timer_ = gst_clock_new_periodic_id(clock.get(), gst_clock_get_time(clock.get()) + interval, interval);
  const auto tick = [](GstClock* /*clock*/, GstClockTime /*time*/, GstClockID /*id*/, gpointer data) -> gboolean {
    (*static_cast<Share*>(data))->post();
    return TRUE;
  };
  gst_clock_id_wait_async(timer_, tick, share.release(), [](gpointer data) { delete static_cast<Share*>(data); });
}

StatsTimer::~StatsTimer() {
  stop();
  gst_clock_id_unref(timer_);
}

void StatsTimer::stop() {
  gst_clock_id_unschedule(timer_);
  poster_->stop();
}

}  // namespace gsttorch
