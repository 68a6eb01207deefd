// A sink that is late says so in a QoS event, and decoders and converters then drop frames. Those that we are to
// analyse must not be among them. Our filters pass no such event on, and this stops those from other branches.
#pragma once

#include <mutex>
#include <vector>

#include "gst/base/owned.hpp"

namespace gsttorch {

// Thread-safe.
class QosShield {
 public:
  QosShield() = default;
  ~QosShield() { lift(); }
  QosShield(const QosShield&) = delete;
  QosShield& operator=(const QosShield&) = delete;

  // Drops QoS events at the input of each tee, or other fork, that is now upstream of this pad.
  void cover(GstPad* sink_pad);
  void lift();

 private:
  struct Probe {
    ObjectPtr<GstPad> pad;
    gulong id = 0;
  };

  void replace(std::vector<Probe> probes);

  std::mutex mutex_;
  std::vector<Probe> probes_;
};

}  // namespace gsttorch
