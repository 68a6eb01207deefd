// The thread that produces a source's frames, from a start to a stop.
#pragma once

#include <chrono>
#include <thread>

#include "gst/base/source/monitor.hpp"
#include "gst/base/source/source_pad.hpp"

namespace gsttorch {

// The owner must call stop() before it destroys one that has started.
class SourceThread {
 public:
  explicit SourceThread(SourcePad& pad) : pad_(pad) {}
  virtual ~SourceThread() = default;
  SourceThread(const SourceThread&) = delete;
  SourceThread& operator=(const SourceThread&) = delete;

  // The pad must be active.
  void start();
  // Returns when the thread has ended.
  void stop();
  // Asks the thread to finish and to push EOS.
  void end_stream();

  // Any thread may call these three.
  virtual bool is_live() const { return false; }
  virtual std::chrono::nanoseconds latency() const { return {}; }
  virtual void set_playing(bool /*playing*/) {}

 protected:
  GstElement* element() const { return pad_.element(); }
  SourcePad& pad() const { return pad_; }
  Monitor& monitor() { return monitor_; }
  // Whether stop() or end_stream() has been called. Read it under the monitor.
  bool is_interrupted() const { return is_stopping_ || is_ending_; }

 private:
  // The thread calls these three in this order. An exception becomes an error on the bus.
  // Pushes frames until it is interrupted. At the end of its input, it calls end_stream().
  virtual void produce() = 0;
  // This runs even if produce() has thrown.
  virtual void finish() {}
  // This runs only after end_stream(), and not if the element is stopped first.
  virtual void push_eos() = 0;
  // stop() calls this with FLUSHING, and end_stream() with EOS, both under the monitor.
  virtual void interrupt(GstFlowReturn /*reason*/) {}

  void run();

  SourcePad& pad_;
  Monitor monitor_;
  // The monitor guards these three.
  bool is_stopping_ = false;
  bool is_ending_ = false;
  bool has_finished_ = false;
  std::thread thread_;
};

}  // namespace gsttorch
