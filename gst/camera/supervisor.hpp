// The camera's thread. It makes one connection after another, and reconnects with a backoff.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "gst/base/source/source_thread.hpp"
#include "gst/camera/connection.hpp"
#include "gst/camera/state_reporter.hpp"

namespace gsttorch::camera {

class Supervisor final : public SourceThread {
 public:
  Supervisor(SourcePad& pad, SourceConfig config, StateReporter& reporter, FrameCounters& counters);

  bool is_live() const override { return config_.is_live(); }
  Time latency() const override { return output_.latency(); }
  void set_playing(bool playing) override { output_.set_playing(playing); }

 private:
  enum class Next : std::uint8_t { stop, retry_now, retry_later };

  void produce() override;
  void finish() override;
  void push_eos() override { output_.end(); }

  void set_state(CameraState state, const std::string& reason = {});
  Next attempt();
  std::optional<ConnectionEnd> watch(Connection& connection);
  void check_for_silence(Connection& connection) const;
  void warn_of_damage(const Connection& connection);
  bool record_decoder_failure(GstElement* decoder);
  Next decide(const ConnectionEnd& ending, bool had_frames);

  const SourceConfig config_;
  StateReporter& reporter_;
  FrameCounters& counters_;
  CameraOutput output_;
  int failures_ = 0;
  bool has_streamed_ = false;
  FailedDecoders failed_decoders_;
};

}  // namespace gsttorch::camera
