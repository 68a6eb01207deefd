// The thread that makes one connection after another, from a start to a stop.
#pragma once

#include <thread>

#include "gst/camera/connection.hpp"
#include "gst/camera/status.hpp"

namespace gsttorch::camera {

class Supervisor {
 public:
  Supervisor(GstElement* element, GstPad* pad, Source source, Status& status, Tally& tally);
  ~Supervisor() { stop(); }
  Supervisor(const Supervisor&) = delete;
  Supervisor& operator=(const Supervisor&) = delete;

  // Once the pad is active.
  void start();
  // Returns when the thread has ended.
  void stop();
  // Has the thread disconnect and send EOS.
  void end_stream();

  const Source& source() const { return source_; }
  Outlet& outlet() { return outlet_; }

 private:
  enum class Next : std::uint8_t { stop, retry_now, retry_later };

  void run();
  void set_state(State state, const std::string& reason = {});
  void read_source();
  Next attempt();
  std::optional<Outcome> watch(Connection& connection);
  void check_for_silence(Connection& connection) const;
  void warn_of_flaws(const Connection& connection);
  bool note_failure_of(GstElement* decoder);
  Next decide(const Outcome& outcome, bool had_frames);
  bool is_interrupted() const { return is_stopping_ || is_ending_; }

  const Source source_;
  Status& status_;
  Tally& tally_;
  Monitor monitor_;
  Outlet outlet_;
  int failures_ = 0;
  bool has_streamed_ = false;
  FailedDecoders failed_decoders_;
  // Under the monitor.
  bool is_stopping_ = false;
  bool is_ending_ = false;
  bool has_finished_ = false;
  std::thread thread_;
};

}  // namespace gsttorch::camera
