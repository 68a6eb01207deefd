#include "gst/camera/rtsp/session.hpp"

#include <algorithm>
#include <utility>

#include "engine/core/text.hpp"
#include "gst/base/log.hpp"

namespace gsttorch::camera {
namespace {

using namespace std::chrono_literals;

constexpr int kMaxRedirects = 5;
constexpr std::chrono::milliseconds kTeardownTimeout = 100ms;
constexpr const char* kNoVideo = "The camera offers no video over this transport.";

struct Redirect : std::exception {
  Redirect(std::string from, std::string to) : asked(std::move(from)), location(std::move(to)) {}

  std::string asked;
  std::string location;
};

// Returns the response, or throws a Redirect.
RtspMessage send_or_redirect(RtspClient& client, const RtspRequest& request) {
  RtspMessage response = client.ask(request);
  if (status_of(response.get()) / 100 == 3)
    throw Redirect(request.uri, header_of(response.get(), GST_RTSP_HDR_LOCATION));
  return response;
}

bool is_success(const RtspMessage& response) {
  return status_of(response.get()) / 100 == 2;
}

// The camera's reason phrase is left out, since it may quote the URI.
void require_success(const RtspMessage& response, const char* method) {
  if (is_success(response)) return;
  const int status = status_of(response.get());
  if (status == GST_RTSP_STS_NOT_FOUND)
    throw ConnectionError(ConnectionEnd::Kind::lost, "There is no stream at that path.");
  if (status == GST_RTSP_STS_UNSUPPORTED_TRANSPORT) throw ConnectionError(ConnectionEnd::Kind::lost, kNoVideo);
  const char* meaning = gst_rtsp_status_as_text(response->type_data.response.code);
  throw ConnectionError(ConnectionEnd::Kind::lost, concat("The camera answers ", method, " with status ", status,
                                                          meaning != nullptr ? concat(", ", meaning) : "", '.'));
}

GstRTSPMethod keep_alive_method(const RtspMessage& options) {
  int offered = 0;
  for (const GstRTSPHeaderField field : {GST_RTSP_HDR_PUBLIC, GST_RTSP_HDR_ALLOW}) {
    for (int index = 0; !header_of(options.get(), field, index).empty(); ++index) {
      offered |= gst_rtsp_options_from_text(header_of(options.get(), field, index).c_str());
    }
  }
  // ONVIF recommends the first.
  if ((offered & GST_RTSP_SET_PARAMETER) != 0) return GST_RTSP_SET_PARAMETER;
  return (offered & GST_RTSP_GET_PARAMETER) != 0 ? GST_RTSP_GET_PARAMETER : GST_RTSP_OPTIONS;
}

// Returns half of the session's timeout, which is a minute unless the camera states a shorter one.
std::chrono::milliseconds keep_alive_interval(const std::string& session) {
  int seconds = 60;
  for (const std::string& part : split(lower_case(session), ';')) {
    const std::vector<std::string> pair = split(part, '=');
    const int stated = pair.size() == 2 && pair[0] == "timeout" ? parse_natural(pair[1]).value_or(0) : 0;
    if (stated > 0) seconds = std::min(seconds, stated);
  }
  return seconds * 500ms;
}

}  // namespace

RtspSession::RtspSession(const SourceConfig& config, RtpReceiver& receiver, std::function<void(ConnectionEnd)> on_end)
    : config_(config), receiver_(receiver), on_end_(std::move(on_end)), channel_(config, receiver), thread_([this] {
        run();
      }) {}

RtspSession::~RtspSession() {
  channel_.cancel();
  while (!monitor_.wait_until(Clock::now() + 2 * kTeardownTimeout, [&] { return has_finished_; })) channel_.abort();
  thread_.join();
}

void RtspSession::run() noexcept {
  try {
    keep_alive(open());
  } catch (const ConnectionError& failure) {
    if (failure.kind() != ConnectionEnd::Kind::ended || !receiver_.drain()) on_end_({failure.kind(), failure.what()});
  } catch (const std::exception& problem) {
    on_end_({ConnectionEnd::Kind::lost, problem.what()});
  }
  tear_down();
  monitor_.change([&] { has_finished_ = true; });
}

// Each connection begins at the user's address, since a redirect may hold for one session only.
RtspClient& RtspSession::open() {
  const Target first = config_.target();
  Target target = first;
  for (int redirects = 0; redirects <= kMaxRedirects; ++redirects) {
    try {
      RtspClient& client = client_.emplace(channel_, target, config_.timeout, timeout_paused_until_);
      begin(client);
      return client;
    } catch (const Redirect& redirect) {
      tear_down();
      target = redirected(first, target, redirect.asked, redirect.location);
      ElementLog(config_.element).info("Redirected to ", redact(target.address.text()));
    }
  }
  throw ConnectionError(ConnectionEnd::Kind::lost,
                        concat("The camera redirects more than ", kMaxRedirects, " times in a row."));
}

void RtspSession::begin(RtspClient& client) {
  const std::string uri = client.target().address.text();
  keep_alive_method_ = keep_alive_method(send_or_redirect(client, {GST_RTSP_OPTIONS, uri}));
  const RtspMessage described =
      send_or_redirect(client, {GST_RTSP_DESCRIBE, uri, {{GST_RTSP_HDR_ACCEPT, "application/sdp"}}});
  require_success(described, "DESCRIBE");

  const std::optional<Description> description = read_description(described.get(), uri, receiver_);
  if (!description) throw ConnectionError(ConnectionEnd::Kind::lost, kNoVideo);
  set_up(client, *description);

  require_success(send_or_redirect(client, {GST_RTSP_PLAY, stream_uri_, {{GST_RTSP_HDR_RANGE, description->range}}}),
                  "PLAY");
  ElementLog(config_.element)
      .info("Playing over ", channel_.is_udp() ? "UDP" : "TCP", ", with ", gst_rtsp_method_as_text(keep_alive_method_),
            " as a keep-alive every ", keep_alive_interval_.count(), " ms");
  receiver_.start();
}

void RtspSession::set_up(RtspClient& client, const Description& description) {
  // UDP is not used with TLS, since it would carry the video unencrypted.
  const bool is_udp = config_.is_udp && !client.target().address.is_encrypted();
  const std::string transport = description.profile + channel_.offer_transport(is_udp);
  RtspMessage response;  // The success, or else the refusal of the likeliest URI.
  for (const Description::Uris& uris : description.uris) {
    try {
      RtspMessage latest =
          send_or_redirect(client, {GST_RTSP_SETUP, uris.track, {{GST_RTSP_HDR_TRANSPORT, transport}}});
      if (!response || is_success(latest)) response = std::move(latest);
    } catch (const ConnectionClosed&) {
      continue;  // Some cameras refuse a URI by closing the connection.
    }
    stream_uri_ = uris.stream;
    if (is_success(response)) break;
  }
  if (!response) throw ConnectionClosed();
  require_success(response, "SETUP");
  const std::string session = header_of(response.get(), GST_RTSP_HDR_SESSION);
  client.note_session(session.substr(0, session.find(';')));
  keep_alive_interval_ = keep_alive_interval(session);
  if (!channel_.adopt_transport(header_of(response.get(), GST_RTSP_HDR_TRANSPORT))) {
    throw ConnectionError(ConnectionEnd::Kind::lost, kNoVideo);
  }
}

// This ends only with a ConnectionError. Whatever the camera answers, the session lasts as long as video comes.
void RtspSession::keep_alive(RtspClient& client) {
  Clock::time_point last_check;
  for (Clock::time_point next = Clock::now() + keep_alive_interval_;;) {
    try {
      channel_.idle(next, RtspChannel::Wait::until_cancelled);
      next = Clock::now() + keep_alive_interval_;
      send_keep_alive(client);
    } catch (const ConnectionClosed&) {
      if (!channel_.is_udp()) throw;
      if (Clock::now() < last_check + 1s) continue;  // It hangs up after each answer.
      if (!session_survives_close(client)) throw;
      last_check = Clock::now();
    }
  }
}

// A camera may refuse or ignore a method that it has offered.
void RtspSession::send_keep_alive(RtspClient& client) {
  const std::chrono::milliseconds timeout = std::min<std::chrono::milliseconds>(keep_alive_interval_ / 2, 5s);
  const RtspMessage response = client.ask({.method = keep_alive_method_, .uri = stream_uri_, .timeout = timeout});
  if (keep_alive_method_ == GST_RTSP_OPTIONS || (response && is_success(response))) return;
  if (response) keep_alive_method_ = GST_RTSP_OPTIONS;
  client.ask({.method = GST_RTSP_OPTIONS, .uri = stream_uri_, .timeout = timeout});
}

// Video over UDP needs no connection, so a camera may close it and play on.
bool RtspSession::session_survives_close(RtspClient& client) {
  try {
    const RtspMessage response = client.ask({.method = keep_alive_method_, .uri = stream_uri_, .timeout = 1s});
    return !response || status_of(response.get()) != GST_RTSP_STS_SESSION_NOT_FOUND;
  } catch (const ConnectionError&) {
    return false;
  }
}

// A camera has only a few sessions to give, and may keep one until its timeout.
void RtspSession::tear_down() noexcept {
  try {
    if (client_ && client_->has_session() && channel_.is_open()) {
      client_->ask({GST_RTSP_TEARDOWN, stream_uri_, {}, kTeardownTimeout, RtspChannel::Wait::until_aborted});
    }
  } catch (const std::exception& problem) {
    GST_CAT_DEBUG_OBJECT(log_category(config_.element), config_.element, "TEARDOWN failed. %s", problem.what());
  }
  client_.reset();
}

}  // namespace gsttorch::camera
