// A process-wide, first-come lock that lets one hardware decoder initialise at a time.
#pragma once

#include <chrono>

namespace gsttorch::camera {

class DecoderInitSlot {
 public:
  // A slot is released after this time, so that a decoder with a blocked downstream does not hold up the others.
  static constexpr std::chrono::milliseconds kMaxHoldTime{250};

  DecoderInitSlot() = default;
  ~DecoderInitSlot() { release(); }
  DecoderInitSlot(const DecoderInitSlot&) = delete;
  DecoderInitSlot& operator=(const DecoderInitSlot&) = delete;

  // Joins the queue, and waits until this slot is first or is released.
  void acquire();
  // Any thread may call this, at any time and repeatedly.
  void release();

 private:
  bool is_released_ = false;  // The queue's mutex guards it.
};

}  // namespace gsttorch::camera
