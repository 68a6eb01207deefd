#include "gst/camera/rtsp/client.hpp"

#include <algorithm>

#include "engine/core/text.hpp"
#include "gst/base/log.hpp"

namespace gsttorch::camera {
namespace {

using namespace std::chrono_literals;

constexpr const char* kWrongLogin = "The user name or password is wrong or missing.";
constexpr const char* kNoAnswer = "The camera does not answer.";
constexpr const char* kUnansweredLogin = "The camera does not answer the login.";
// Servers delay a refusal by seconds, and one that is not waited for cannot be counted.
constexpr std::chrono::milliseconds kLoginTimeout = 15s;

// Some cameras answer 404 instead of 401 until the client has logged in.
bool is_challenge(const GstRTSPMessage* response) {
  return status_of(response) == GST_RTSP_STS_UNAUTHORIZED ||
         (status_of(response) == GST_RTSP_STS_NOT_FOUND && !header_of(response, GST_RTSP_HDR_WWW_AUTHENTICATE).empty());
}

bool shows_acceptance(const GstRTSPMessage* response) {
  return status_of(response) < GST_RTSP_STS_BAD_REQUEST || status_of(response) == GST_RTSP_STS_NOT_FOUND;
}

// The key is hashed, since it outlives the element.
std::string throttle_key(const Target& target) {
  const std::string secret = target.login.is_given() ? concat(target.login.user, '\n', target.login.password)
                                                     : secret_parameters(target.address.text());
  const std::string all = concat(target.address.host(), '\n', target.address.port(), '\n', secret);
  return TextPtr(g_compute_checksum_for_string(G_CHECKSUM_SHA256, all.c_str(), -1)).get();
}

// No header is logged, and neither is the camera's reason phrase, since they may hold the password.
void log_exchange(GstElement* element, const RtspRequest& request, bool has_login, const GstRTSPMessage* response) {
  const ElementLog log(element);
  if (!log.is_enabled(LogLevel::debug)) return;
  log.debug(gst_rtsp_method_as_text(request.method), ' ', redact(request.uri), has_login ? " with a login: " : ": ",
            response != nullptr ? concat("status ", status_of(response)) : "no response");
}

const char* scheme_name(const Challenge& challenge) {
  if (!challenge.hash) return "Basic";
  return challenge.hash == G_CHECKSUM_MD5 ? "Digest (MD5)" : "Digest (SHA-256)";
}

class TimeoutPause {
 public:
  explicit TimeoutPause(std::atomic<Clock::time_point>& until) : until_(until) { until_ = Clock::time_point::max(); }
  ~TimeoutPause() { until_ = Clock::now(); }
  TimeoutPause(const TimeoutPause&) = delete;
  TimeoutPause& operator=(const TimeoutPause&) = delete;

 private:
  std::atomic<Clock::time_point>& until_;
};

}  // namespace

// The throttle's permission to send a login. It is completed however the request ends.
class RtspClient::Permit {
 public:
  Permit(LoginThrottle& throttle, LoginThrottle::Request request) : throttle_(throttle), request_(std::move(request)) {}
  ~Permit() { throttle_.complete(request_, sent, result, Clock::now()); }
  Permit(const Permit&) = delete;
  Permit& operator=(const Permit&) = delete;

  int sent = 0;
  LoginThrottle::Result result = LoginThrottle::Result::unanswered;

 private:
  LoginThrottle& throttle_;
  LoginThrottle::Request request_;
};

RtspClient::RtspClient(RtspChannel& channel, Target target, std::chrono::milliseconds timeout,
                       std::atomic<Clock::time_point>& timeout_paused_until)
    : channel_(channel),
      target_(std::move(target)),
      timeout_(timeout),
      timeout_paused_until_(timeout_paused_until),
      has_secret_uri_(!target_.login.is_given() && !secret_parameters(target_.address.text()).empty()),
      throttle_(LoginThrottle::shared(throttle_key(target_), Clock::now())),
      client_nonce_(TextPtr(g_uuid_string_random()).get()) {
  std::erase(client_nonce_, '-');
  channel_.connect(target_.address);
}

RtspMessage RtspClient::ask(const RtspRequest& request) {
  if (has_secret_uri_) return ask_with_secret_uri(request);
  if (challenge_ && !is_refused_) {
    // If the nonce has expired, the login is sent twice. If the throttle does not allow two, we get a new nonce first.
    const std::unique_ptr<Permit> permit = await_permit(request, challenge_->hash ? 2 : 1, Clock::now() + 50ms);
    if (permit) return log_in(request, *permit, false);
  }
  RtspMessage response = send(request, nullptr);
  if (!response) return fail_request(request, ConnectionEnd::Kind::lost, kNoAnswer);
  return is_challenge(response.get()) ? answer_challenge(request, response.get()) : std::move(response);
}

RtspMessage RtspClient::answer_challenge(const RtspRequest& request, GstRTSPMessage* challenge) {
  using enum ConnectionEnd::Kind;
  if (target_.has_withheld_login) {
    return fail_request(
        request, unauthorized,
        concat("The camera redirects to ", target_.address.host(),
               ", which asks for a login. Yours is sent to no other host: if you trust that one, put it in uri."));
  }
  if (!target_.login.is_given() || is_refused_) return fail_request(request, unauthorized, kWrongLogin);
  if (!adopt_challenge(challenge)) {
    return fail_request(request, unauthorized,
                        "The camera offers no kind of login that is supported. Set it to Digest, with SHA-256 or MD5.");
  }
  std::optional<TimeoutPause> timeout_pause;
  if (!request.timeout) timeout_pause.emplace(timeout_paused_until_);
  const std::unique_ptr<Permit> permit = await_required_permit(request);
  return permit ? log_in(request, *permit, true) : nullptr;
}

RtspMessage RtspClient::ask_with_secret_uri(const RtspRequest& request) {
  std::optional<TimeoutPause> timeout_pause;
  if (!request.timeout) timeout_pause.emplace(timeout_paused_until_);
  const std::unique_ptr<Permit> permit = await_required_permit(request);
  if (!permit) return nullptr;
  timeout_pause.reset();
  RtspMessage response = send(request, nullptr);
  if (!response) return fail_request(request, ConnectionEnd::Kind::lost, kNoAnswer);
  if (is_challenge(response.get()) || (status_of(response.get()) == GST_RTSP_STS_FORBIDDEN && !request.timeout)) {
    permit->sent = 1;
    permit->result = LoginThrottle::Result::refused;
    return fail_request(request, ConnectionEnd::Kind::unauthorized, kWrongLogin);
  }
  // A camera may let anyone make the other requests.
  if (request.method == GST_RTSP_DESCRIBE && shows_acceptance(response.get()))
    permit->result = LoginThrottle::Result::accepted;
  return response;
}

// Waits for a permit without which the request cannot be made.
std::unique_ptr<RtspClient::Permit> RtspClient::await_required_permit(const RtspRequest& request) {
  if (request.timeout) return await_permit(request, 1, Clock::now() + *request.timeout);
  std::unique_ptr<Permit> permit = await_permit(request, 1, Clock::time_point::max());
  if (permit) return permit;
  ElementLog(channel_.element()).debug("The login is held back, so that failed logins do not lock the user out");
  if (throttle_->was_refused()) throw ConnectionError(ConnectionEnd::Kind::unauthorized, kWrongLogin);
  throw ConnectionError(ConnectionEnd::Kind::lost, kUnansweredLogin);
}

RtspMessage RtspClient::log_in(const RtspRequest& request, Permit& permit, bool is_nonce_fresh) {
  for (;; is_nonce_fresh = true) {
    RtspMessage response = send(request, &permit);
    if (!response) return fail_request(request, ConnectionEnd::Kind::lost, kUnansweredLogin);
    if (status_of(response.get()) == GST_RTSP_STS_FORBIDDEN && is_nonce_fresh && !request.timeout) break;
    if (!is_challenge(response.get())) {
      // Only a request that was challenged shows that the camera has looked at the login.
      const bool is_proof = is_nonce_fresh && shows_acceptance(response.get());
      permit.result = is_proof ? LoginThrottle::Result::accepted : LoginThrottle::Result::unchecked;
      return response;
    }
    const std::string used = challenge_ ? challenge_->nonce : "";
    if (!adopt_challenge(response.get()) || !challenge_) break;
    // Not every camera says that a nonce is stale, and one that always says so is refusing.
    const bool has_run_out = challenge_->is_stale || (!is_nonce_fresh && challenge_->nonce != used);
    if (!has_run_out || permit.sent >= LoginThrottle::kMaxFailures) break;
  }
  permit.result = LoginThrottle::Result::refused;
  is_refused_ = true;
  return fail_request(request, ConnectionEnd::Kind::unauthorized, kWrongLogin);
}

// Returns null if the throttle is closed, or still busy at the deadline.
std::unique_ptr<RtspClient::Permit> RtspClient::await_permit(const RtspRequest& request, int tries,
                                                             Clock::time_point deadline) {
  constexpr auto kPoll = 5ms;
  const LoginThrottle::Request asked{target_.address.text(), tries, request.method};
  for (;;) {
    const LoginThrottle::Answer answer = throttle_->ask(asked, Clock::now());
    if (answer == LoginThrottle::Answer::granted) return std::make_unique<Permit>(*throttle_, asked);
    if (answer == LoginThrottle::Answer::closed || Clock::now() >= deadline) return nullptr;
    if (session_) {
      channel_.idle(Clock::now() + kPoll, request.wait);
    } else {
      channel_.pause(kPoll);  // The camera may have hung up after its challenge.
    }
  }
}

// The request carries the login if there is a permit.
RtspMessage RtspClient::send(const RtspRequest& request, Permit* permit) {
  const auto timeout = request.timeout.value_or(permit != nullptr ? std::max(timeout_, kLoginTimeout) : 2 * timeout_);
  const bool may_reconnect = !session_ || channel_.is_udp();
  for (;;) {
    if (!channel_.is_open() && may_reconnect) channel_.connect(target_.address);
    GstRTSPMessage* made = nullptr;
    gst_rtsp_message_new_request(&made, request.method, request.uri.c_str());
    const RtspMessage message(made);
    // mediamtx delays by a second each client whose name begins with GStreamer.
    gst_rtsp_message_add_header(made, GST_RTSP_HDR_USER_AGENT, "gst-torch (GStreamer)");
    if (session_ && !session_->empty()) gst_rtsp_message_add_header(made, GST_RTSP_HDR_SESSION, session_->c_str());
    for (const auto& [field, value] : request.headers) gst_rtsp_message_add_header(made, field, value.c_str());
    if (permit != nullptr && challenge_) {
      const std::string method = gst_rtsp_method_as_text(request.method);
      gst_rtsp_message_add_header(
          made, GST_RTSP_HDR_AUTHORIZATION,
          authorization(*challenge_, target_.login, method, request.uri, client_nonce_).c_str());
      ++permit->sent;
    }
    try {
      // A stop waits a moment for the answer to a login, which would otherwise count as failed.
      RtspMessage response = channel_.exchange(made, Clock::now() + timeout,
                                               permit != nullptr ? RtspChannel::Wait::until_aborted : request.wait);
      log_exchange(channel_.element(), request, permit != nullptr, response.get());
      return response;
    } catch (const ConnectionClosed&) {
      ElementLog(channel_.element())
          .debug("The camera closed the connection during ", gst_rtsp_method_as_text(request.method));
      // Some cameras hang up after each challenge.
      if (!may_reconnect || !channel_.has_answered()) throw;
    }
  }
}

// Some cameras offer an algorithm that they then refuse, so each failure moves on to the next.
bool RtspClient::adopt_challenge(GstRTSPMessage* response) {
  std::vector<Challenge> offers = challenges_in(response);
  if (offers.empty()) return false;
  Challenge& chosen = offers[throttle_->failed_attempts() % offers.size()];
  if (challenge_ && challenge_->nonce == chosen.nonce) chosen.uses = challenge_->uses;
  ElementLog(channel_.element()).debug("The login scheme is ", scheme_name(chosen));
  challenge_ = std::move(chosen);
  return true;
}

RtspMessage RtspClient::fail_request(const RtspRequest& request, ConnectionEnd::Kind kind, const std::string& reason) {
  if (!request.timeout) throw ConnectionError(kind, reason);
  return nullptr;
}

}  // namespace gsttorch::camera
