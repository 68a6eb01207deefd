// A late sink sends QoS events, which make decoders and converters drop frames that we should analyse. Our filters do
// not forward such events, and this class blocks those that come from other branches.
#pragma once

#include <mutex>
#include <vector>

#include "gst/base/owned.hpp"

namespace gsttorch {

// Thread-safe.
class QosBlocker {
 public:
  QosBlocker() = default;
  ~QosBlocker() { unblock(); }
  QosBlocker(const QosBlocker&) = delete;
  QosBlocker& operator=(const QosBlocker&) = delete;

  // Drops QoS events at the input of each tee, or other fork, that is now upstream of this pad.
  void block_upstream(GstPad* sink_pad);
  void unblock();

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
