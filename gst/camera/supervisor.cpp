#include "gst/camera/supervisor.hpp"

#include <algorithm>

#include "engine/core/backoff.hpp"
#include "engine/core/error.hpp"
#include "engine/core/text.hpp"
#include "gst/base/log.hpp"
#include "gst/base/messages.hpp"

namespace gsttorch::camera {
namespace {

using namespace std::chrono_literals;

// This is longer than any camera's key frame interval.
constexpr std::chrono::milliseconds kMaxTimeWithoutFrame = 60s;
// This is more frames than a decoder holds back for reordering and for its threads.
constexpr int kMaxFramesSinceOutput = 50;

}  // namespace

Supervisor::Supervisor(SourcePad& pad, SourceConfig config, StateReporter& reporter, FrameCounters& counters)
    : SourceThread(pad),
      config_(std::move(config)),
      reporter_(reporter),
      counters_(counters),
      output_(pad, config_, monitor(), counters) {}

void Supervisor::finish() {
  counters_.report_drops(config_.title, true);
  set_state(CameraState::stopped);
}

void Supervisor::set_state(CameraState state, const std::string& reason) {
  if (!reporter_.set(state, config_, reason)) return;
  const StreamOrigin origin = config_.origin();
  pad().push_out_of_band(make_camera_event({state, reason, origin.name, origin.place}));
}

void Supervisor::produce() {
  set_state(CameraState::connecting);
  output_.begin();
  if (config_.kind == SourceConfig::Kind::camera && config_.verifier.is_customized() &&
      !config_.target().address.is_encrypted()) {
    post_warning(element(), concat(config_.title,
                                   ": rtsp:// is not encrypted, and shows no certificate to "
                                   "check against ca-file or fingerprint. Use rtsps://."));
  }
  for (;;) {
    const Clock::time_point began = Clock::now();
    const Next next = attempt();
    if (next == Next::stop) return;
    if (next == Next::retry_now) continue;
    output_.send_gap();
    const Clock::time_point retry_at = began + backoff(failures_);
    const auto wait = std::chrono::ceil<std::chrono::milliseconds>(retry_at - Clock::now());
    ElementLog(element()).info("Reconnecting in ", std::max(wait, 0ms).count(), " ms");
    if (monitor().wait_until(retry_at, [&] { return is_interrupted(); })) return;
  }
}

Supervisor::Next Supervisor::attempt() {
  Connection connection(config_, output_, monitor(), failed_decoders_);
  connection.open();
  for (bool is_rewound = false;; is_rewound = true) {
    const std::optional<ConnectionEnd> ending = watch(connection);
    if (!ending) return Next::stop;
    const bool has_frames = connection.has_frames();
    ElementLog(element()).info(has_frames ? "The video has ended. " : "The attempt gave no frame. ", ending->reason);
    const bool is_pass_over =
        config_.kind == SourceConfig::Kind::looped_file && ending->kind == ConnectionEnd::Kind::ended;
    if (is_pass_over && has_frames && connection.rewind()) continue;
    // A file that cannot be rewound is opened again.
    if (config_.kind == SourceConfig::Kind::looped_file && is_rewound && !has_frames) return Next::retry_now;
    // A decoder that has given pictures gets another try, since the video is more likely at fault.
    if (ending->kind == ConnectionEnd::Kind::undecodable && !has_frames &&
        record_decoder_failure(connection.decoder())) {
      return Next::retry_now;
    }
    // This comes before the connection closes, since closing waits for a blocked downstream.
    return decide(*ending, has_frames);
  }
}

// Waits for the connection to end. Returns nothing if the element is stopped or gets EOS first.
std::optional<ConnectionEnd> Supervisor::watch(Connection& connection) {
  for (;;) {
    const bool is_announced = reporter_.state() == CameraState::streaming;
    monitor().wait_until(Clock::now() + std::min(config_.timeout / 10, 500ms), [&] {
      return is_interrupted() || connection.ending() || (connection.has_frames() && !is_announced);
    });
    if (monitor().read([&] { return is_interrupted(); })) return std::nullopt;
    check_for_silence(connection);
    std::optional<ConnectionEnd> ending = monitor().read([&] { return connection.ending(); });
    if (connection.has_frames()) {
      set_state(CameraState::streaming);
      warn_of_damage(connection);
    }
    counters_.report_drops(config_.title, false);
    if (ending) return ending;
  }
}

void Supervisor::check_for_silence(Connection& connection) const {
  const Clock::time_point now = Clock::now();
  const bool is_silent = now - connection.last_packet() > config_.timeout;
  if (config_.kind != SourceConfig::Kind::camera) {
    // parsebin loses the error of a demuxer that fails as soon as it is started.
    if (is_silent && !connection.has_video()) connection.finish({ConnectionEnd::Kind::lost, "No video was found."});
  } else if (is_silent) {
    connection.finish({ConnectionEnd::Kind::lost, concat("No video came for ", config_.timeout.count(), " ms.")});
  } else if (connection.frames_since_output() > kMaxFramesSinceOutput &&
             now - connection.last_frame() > config_.timeout) {
    connection.finish(end_for_decoder(connection.decoder()));
  } else if (now - connection.last_frame() > std::max(config_.timeout, kMaxTimeWithoutFrame)) {
    connection.finish({ConnectionEnd::Kind::lost, "The video that comes cannot be decoded."});
  }
}

void Supervisor::warn_of_damage(const Connection& connection) {
  const auto warn = [&](const std::string& text) {
    reporter_.warn(GST_STREAM_ERROR, GST_STREAM_ERROR_DECODE, concat(config_.title, ": ", text));
  };
  if (connection.damage().has_lost_frames()) {
    warn(config_.kind == SourceConfig::Kind::camera
             ? "Some frames are damaged or missing. Check the camera and the network."
             : "Some frames are damaged or missing. The rest are played.");
  }
  if (connection.damage().is_cut_short()) warn("The video ends early. The file may be cut short or damaged.");
  if (failed_decoders_.empty() || connection.decoder() == nullptr) return;
  const std::string decoder = factory_name(connection.decoder());
  if (std::ranges::count(failed_decoders_, decoder) == 0) {
    warn(concat(failed_decoders_.front(), " cannot decode the video, so ", decoder,
                " does, which may be slower. Try another profile or size."));
  }
}

// Returns whether this is the decoder's first failure. A failed decoder is chosen again only when no other is left.
bool Supervisor::record_decoder_failure(GstElement* decoder) {
  std::string name = factory_name(decoder);
  if (std::ranges::count(failed_decoders_, name) > 0) return false;
  ElementLog(element()).info(name, " gave no frame, so the next decoder is tried");
  failed_decoders_.push_back(std::move(name));
  return true;
}

// Reports how the connection ended, and throws if that is an error.
Supervisor::Next Supervisor::decide(const ConnectionEnd& ending, bool had_frames) {
  using enum ConnectionEnd::Kind;
  const std::string text = concat(config_.title, ": ", ending.reason);
  has_streamed_ = has_streamed_ || (had_frames && config_.kind == SourceConfig::Kind::camera);
  // Once a camera has played, the pipeline is known to work, and an error would stop the other cameras too.
  if ((ending.kind == unplayable && !has_streamed_) || ending.kind == refused)
    throw Error(Error::Kind::bad_frame, text);
  if (ending.kind == untrusted && !has_streamed_) throw Error(Error::Kind::bad_setting, text);
  if (ending.kind == downstream_done) {
    end_stream();
    return Next::stop;
  }
  if (config_.kind == SourceConfig::Kind::camera) {
    failed_decoders_.clear();  // The camera may return with video that the best decoder supports.
    failures_ = had_frames ? 0 : std::min(failures_ + 1, 100);
    set_state(ending.kind == unauthorized ? CameraState::unauthorized : CameraState::offline, ending.reason);
    return Next::retry_later;
  }
  if (ending.kind != ended) throw Error(Error::Kind::bad_file, text);
  if (!had_frames) throw Error(Error::Kind::bad_file, concat(config_.title, " holds no frame that decodes."));
  if (config_.kind == SourceConfig::Kind::looped_file) return Next::retry_now;
  end_stream();
  return Next::stop;
}

}  // namespace gsttorch::camera
