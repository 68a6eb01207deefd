#include "gst/camera/supervisor.hpp"

#include <algorithm>

#include "engine/core/backoff.hpp"
#include "engine/core/error.hpp"
#include "engine/core/text.hpp"
#include "gst/base/messages.hpp"

namespace gsttorch::camera {
namespace {

using namespace std::chrono_literals;

// Longer than any camera goes between key frames.
constexpr std::chrono::milliseconds kLongestWithoutPicture = 60s;
// More than a decoder holds back to reorder them and to keep its threads busy.
constexpr int kMostUnansweredFrames = 50;

}  // namespace

Supervisor::Supervisor(GstElement* element, GstPad* pad, Source source, Status& status, Tally& tally)
    : source_(std::move(source)), status_(status), tally_(tally), outlet_(element, pad, source_, monitor_, tally) {}

void Supervisor::start() {
  thread_ = std::thread([this] { run(); });
}

void Supervisor::stop() {
  if (!thread_.joinable()) return;
  monitor_.change([&] { is_stopping_ = true; });
  // When this element alone is stopped, only a flush gets its frame back from a blocked downstream.
  ObjectPtr<GstPad> flushed;
  while (!monitor_.wait_until(Clock::now() + 500ms, [&] { return has_finished_; })) {
    if (flushed || !outlet_.is_inside_downstream()) continue;
    flushed.reset(gst_pad_get_peer(outlet_.pad()));
    if (flushed) gst_pad_send_event(flushed.get(), gst_event_new_flush_start());
  }
  thread_.join();
  if (flushed) gst_pad_send_event(flushed.get(), gst_event_new_flush_stop(FALSE));
}

void Supervisor::end_stream() {
  monitor_.change([&] { is_ending_ = true; });
}

void Supervisor::run() {
  guarded(outlet_.element(), [&] { read_source(); });
  guarded(outlet_.element(), [&] {
    tally_.tell(source_.title, true);
    set_state(State::stopped);
    // Even after an error, the application may ask for EOS to have its files finished.
    monitor_.wait([&] { return is_interrupted(); });
    if (!monitor_.read([&] { return is_stopping_; })) outlet_.end();
  });
  monitor_.change([&] { has_finished_ = true; });
}

void Supervisor::set_state(State state, const std::string& reason) {
  if (!status_.set(state, source_, reason)) return;
  const StreamOrigin origin = source_.origin();
  outlet_.send_out_of_band(make_camera_event({nickname_of(state), reason, origin.name, origin.place}));
}

void Supervisor::read_source() {
  set_state(State::connecting);
  outlet_.begin();
  if (source_.kind == Source::Kind::camera && source_.trust.is_customized() &&
      !source_.target().address.is_encrypted()) {
    post_warning(outlet_.element(), concat(source_.title,
                                           ": rtsp:// is not encrypted, and shows no certificate to "
                                           "check against ca-file or fingerprint. Use rtsps://."));
  }
  for (;;) {
    const Clock::time_point began = Clock::now();
    const Next next = attempt();
    if (next == Next::stop) return;
    if (next == Next::retry_now) continue;
    outlet_.send_gap();
    if (monitor_.wait_until(began + backoff(failures_), [&] { return is_interrupted(); })) return;
  }
}

Supervisor::Next Supervisor::attempt() {
  Connection connection(source_, outlet_, monitor_, failed_decoders_);
  connection.open();
  for (bool is_rewound = false;; is_rewound = true) {
    const std::optional<Outcome> outcome = watch(connection);
    if (!outcome) return Next::stop;
    const bool has_frames = connection.has_frames();
    const bool is_pass_over = source_.kind == Source::Kind::looped_file && outcome->kind == Outcome::Kind::ended;
    if (is_pass_over && has_frames && connection.rewind()) continue;
    // A file that cannot be rewound is opened again.
    if (source_.kind == Source::Kind::looped_file && is_rewound && !has_frames) return Next::retry_now;
    // A decoder that has given pictures gets another try, since the video is the likelier culprit.
    if (outcome->kind == Outcome::Kind::undecodable && !has_frames && note_failure_of(connection.decoder())) {
      return Next::retry_now;
    }
    // Decided before the connection closes, which waits for a blocked downstream.
    return decide(*outcome, has_frames);
  }
}

// Until the connection has an outcome. There is none if the element is told to stop or end first.
std::optional<Outcome> Supervisor::watch(Connection& connection) {
  for (;;) {
    const bool is_announced = status_.state() == State::streaming;
    monitor_.wait_until(Clock::now() + std::min(source_.timeout / 10, 500ms), [&] {
      return is_interrupted() || connection.outcome() || (connection.has_frames() && !is_announced);
    });
    if (monitor_.read([&] { return is_interrupted(); })) return std::nullopt;
    check_for_silence(connection);
    std::optional<Outcome> outcome = monitor_.read([&] { return connection.outcome(); });
    if (connection.has_frames()) {
      set_state(State::streaming);
      warn_of_flaws(connection);
    }
    tally_.tell(source_.title, false);
    if (outcome) return outcome;
  }
}

void Supervisor::check_for_silence(Connection& connection) const {
  const Clock::time_point now = Clock::now();
  const bool is_silent = now - connection.last_packet() > source_.timeout;
  if (source_.kind != Source::Kind::camera) {
    // parsebin loses the error of a demuxer that fails as soon as it is started.
    if (is_silent && !connection.has_video()) connection.finish({Outcome::Kind::lost, "No video was found."});
  } else if (is_silent) {
    connection.finish({Outcome::Kind::lost, concat("No video came for ", source_.timeout.count(), " ms.")});
  } else if (connection.unanswered_frames() > kMostUnansweredFrames &&
             now - connection.last_frame() > source_.timeout) {
    connection.finish(outcome_of_decoder(connection.decoder()));
  } else if (now - connection.last_frame() > std::max(source_.timeout, kLongestWithoutPicture)) {
    connection.finish({Outcome::Kind::lost, "The video that comes cannot be decoded."});
  }
}

void Supervisor::warn_of_flaws(const Connection& connection) {
  const auto warn = [&](const std::string& text) {
    status_.warn(GST_STREAM_ERROR, GST_STREAM_ERROR_DECODE, concat(source_.title, ": ", text));
  };
  if (connection.damage().has_lost_frames()) {
    warn(source_.kind == Source::Kind::camera ? "Some frames are damaged or missing. Check the camera and the network."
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

// Tells whether that is news. A decoder that has failed is chosen again only when no other is left.
bool Supervisor::note_failure_of(GstElement* decoder) {
  std::string name = factory_name(decoder);
  if (std::ranges::count(failed_decoders_, name) > 0) return false;
  failed_decoders_.push_back(std::move(name));
  return true;
}

// Reports the outcome, by throwing if it is an error.
Supervisor::Next Supervisor::decide(const Outcome& outcome, bool had_frames) {
  using enum Outcome::Kind;
  const std::string text = concat(source_.title, ": ", outcome.reason);
  has_streamed_ = has_streamed_ || (had_frames && source_.kind == Source::Kind::camera);
  // Once a camera has played the pipeline is known to be sound, and an error would stop the other cameras too.
  if ((outcome.kind == unplayable && !has_streamed_) || outcome.kind == refused)
    throw Error(Error::Kind::bad_frame, text);
  if (outcome.kind == untrusted && !has_streamed_) throw Error(Error::Kind::bad_setting, text);
  if (outcome.kind == downstream_done) {
    end_stream();
    return Next::stop;
  }
  if (source_.kind == Source::Kind::camera) {
    failed_decoders_.clear();  // It may return with video that the best decoder reads.
    failures_ = had_frames ? 0 : std::min(failures_ + 1, 100);
    set_state(outcome.kind == unauthorized ? State::unauthorized : State::offline, outcome.reason);
    return Next::retry_later;
  }
  if (outcome.kind != ended) throw Error(Error::Kind::bad_file, text);
  if (!had_frames) throw Error(Error::Kind::bad_file, concat(source_.title, " holds no frame that decodes."));
  if (source_.kind == Source::Kind::looped_file) return Next::retry_now;
  end_stream();
  return Next::stop;
}

}  // namespace gsttorch::camera
