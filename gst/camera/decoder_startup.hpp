// Serialises the initialisation of hardware decoders.
#pragma once

#include <gst/gst.h>

#include <atomic>
#include <cstdint>

#include "gst/camera/decoder_init_slot.hpp"

namespace gsttorch::camera {

// A decoder initialises on its caps or its first frame, under a driver lock that every frame of every stream also
// needs. If many decoders did that together, the streams that already play would wait behind them all.
//
// A camera whose backlog has built up while it waited begins at its next key frame. Otherwise it would give some old
// frames, and then jump.
class DecoderStartup {
 public:
  // The thread that feeds the decoder calls these two, and waits for the slot in its first call. A file has no
  // `backlog`.
  bool accept_caps();
  bool accept_coded_frame(GstBuffer* coded, GstElement* backlog);
  std::uint64_t coded_frames() const { return coded_frames_; }

  bool accept_decoded_frame(GstBuffer* picture);
  // Ends any wait, and accepts nothing more.
  void cancel();

 private:
  void acquire_slot();

  DecoderInitSlot slot_;
  bool has_had_slot_ = false;
  bool has_waited_long_ = false;
  std::uint64_t coded_frames_ = 0;
  std::uint64_t last_stale_frame_ = 0;
  bool awaits_key_frame_ = false;
  std::atomic<GstClockTime> first_fresh_time_{0};
  std::atomic<bool> has_picture_{false};
  std::atomic<bool> is_cancelled_{false};
};

}  // namespace gsttorch::camera
