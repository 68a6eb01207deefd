#include "gst/camera/rtsp/client.hpp"

#include <algorithm>

#include "engine/core/text.hpp"

namespace gsttorch::camera {
namespace {

using namespace std::chrono_literals;

constexpr const char* kWrongLogin = "The user name or password is wrong or missing.";
constexpr const char* kNoAnswer = "The camera does not answer.";
constexpr const char* kUnansweredLogin = "The camera does not answer the login.";
// Servers delay a refusal by seconds, and one that is not waited for cannot be counted.
constexpr std::chrono::milliseconds kLoginPatience = 15s;

// Some cameras hide a stream from strangers behind a 404.
bool is_challenge(const GstRTSPMessage* response) {
  return status_of(response) == GST_RTSP_STS_UNAUTHORIZED ||
         (status_of(response) == GST_RTSP_STS_NOT_FOUND && !header_of(response, GST_RTSP_HDR_WWW_AUTHENTICATE).empty());
}

bool shows_acceptance(const GstRTSPMessage* response) {
  return status_of(response) < GST_RTSP_STS_BAD_REQUEST || status_of(response) == GST_RTSP_STS_NOT_FOUND;
}

// Hashed, since it outlives the element.
std::string gate_key(const Target& target) {
  const std::string secret = target.login.is_given() ? concat(target.login.user, '\n', target.login.password)
                                                     : secret_parameters(target.address.text());
  const std::string all = concat(target.address.host(), '\n', target.address.port(), '\n', secret);
  return TextPtr(g_compute_checksum_for_string(G_CHECKSUM_SHA256, all.c_str(), -1)).get();
}

class Excuse {
 public:
  explicit Excuse(std::atomic<Clock::time_point>& until) : until_(until) { until_ = Clock::time_point::max(); }
  ~Excuse() { until_ = Clock::now(); }
  Excuse(const Excuse&) = delete;
  Excuse& operator=(const Excuse&) = delete;

 private:
  std::atomic<Clock::time_point>& until_;
};

}  // namespace

// What the gate has granted. It is settled however the request ends.
class RtspClient::Pass {
 public:
  Pass(LoginGate& gate, LoginGate::Request request) : gate_(gate), request_(std::move(request)) {}
  ~Pass() { gate_.settle(request_, sent, result, Clock::now()); }
  Pass(const Pass&) = delete;
  Pass& operator=(const Pass&) = delete;

  int sent = 0;
  LoginGate::Result result = LoginGate::Result::unanswered;

 private:
  LoginGate& gate_;
  LoginGate::Request request_;
};

RtspClient::RtspClient(RtspChannel& channel, Target target, std::chrono::milliseconds timeout,
                       std::atomic<Clock::time_point>& excused_until)
    : channel_(channel),
      target_(std::move(target)),
      timeout_(timeout),
      excused_until_(excused_until),
      has_secret_uri_(!target_.login.is_given() && !secret_parameters(target_.address.text()).empty()),
      gate_(LoginGate::shared(gate_key(target_), Clock::now())),
      client_nonce_(TextPtr(g_uuid_string_random()).get()) {
  std::erase(client_nonce_, '-');
  channel_.connect(target_.address);
}

RtspMessage RtspClient::ask(const RtspRequest& request) {
  if (has_secret_uri_) return ask_with_secret_uri(request);
  if (challenge_ && !is_refused_) {
    // The nonce may have run out, and then the login is sent twice. Without room for that, a new one is asked for.
    const std::unique_ptr<Pass> pass = await_pass(request, challenge_->hash ? 2 : 1, Clock::now() + 50ms);
    if (pass) return log_in(request, *pass, false);
  }
  RtspMessage response = send(request, nullptr);
  if (!response) return give_up(request, Outcome::Kind::lost, kNoAnswer);
  return is_challenge(response.get()) ? answer_challenge(request, response.get()) : std::move(response);
}

RtspMessage RtspClient::answer_challenge(const RtspRequest& request, GstRTSPMessage* challenge) {
  using enum Outcome::Kind;
  if (target_.has_withheld_login) {
    return give_up(
        request, unauthorized,
        concat("The camera redirects to ", target_.address.host(),
               ", which asks for a login. Yours is sent to no other host: if you trust that one, put it in uri."));
  }
  if (!target_.login.is_given() || is_refused_) return give_up(request, unauthorized, kWrongLogin);
  if (!adopt_challenge(challenge)) {
    return give_up(request, unauthorized,
                   "The camera offers no kind of login that is supported. Set it to Digest, with SHA-256 or MD5.");
  }
  std::optional<Excuse> excuse;
  if (!request.patience) excuse.emplace(excused_until_);
  const std::unique_ptr<Pass> pass = await_only_pass(request);
  return pass ? log_in(request, *pass, true) : nullptr;
}

RtspMessage RtspClient::ask_with_secret_uri(const RtspRequest& request) {
  std::optional<Excuse> excuse;
  if (!request.patience) excuse.emplace(excused_until_);
  const std::unique_ptr<Pass> pass = await_only_pass(request);
  if (!pass) return nullptr;
  excuse.reset();
  RtspMessage response = send(request, nullptr);
  if (!response) return give_up(request, Outcome::Kind::lost, kNoAnswer);
  if (is_challenge(response.get()) || (status_of(response.get()) == GST_RTSP_STS_FORBIDDEN && !request.patience)) {
    pass->sent = 1;
    pass->result = LoginGate::Result::refused;
    return give_up(request, Outcome::Kind::unauthorized, kWrongLogin);
  }
  // A camera may let anyone make the other requests.
  if (request.method == GST_RTSP_DESCRIBE && shows_acceptance(response.get()))
    pass->result = LoginGate::Result::accepted;
  return response;
}

// For a request that cannot be made without one.
std::unique_ptr<RtspClient::Pass> RtspClient::await_only_pass(const RtspRequest& request) {
  if (request.patience) return await_pass(request, 1, Clock::now() + *request.patience);
  std::unique_ptr<Pass> pass = await_pass(request, 1, Clock::time_point::max());
  if (pass) return pass;
  if (gate_->was_refused()) throw Failure(Outcome::Kind::unauthorized, kWrongLogin);
  throw Failure(Outcome::Kind::lost, kUnansweredLogin);
}

RtspMessage RtspClient::log_in(const RtspRequest& request, Pass& pass, bool is_nonce_fresh) {
  for (;; is_nonce_fresh = true) {
    RtspMessage response = send(request, &pass);
    if (!response) return give_up(request, Outcome::Kind::lost, kUnansweredLogin);
    if (status_of(response.get()) == GST_RTSP_STS_FORBIDDEN && is_nonce_fresh && !request.patience) break;
    if (!is_challenge(response.get())) {
      // Only a request that was challenged shows that the camera has looked at the login.
      const bool is_proof = is_nonce_fresh && shows_acceptance(response.get());
      pass.result = is_proof ? LoginGate::Result::accepted : LoginGate::Result::unchecked;
      return response;
    }
    const std::string used = challenge_ ? challenge_->nonce : "";
    if (!adopt_challenge(response.get()) || !challenge_) break;
    // Not every camera says that a nonce is stale, and one that always says so is refusing.
    const bool has_run_out = challenge_->is_stale || (!is_nonce_fresh && challenge_->nonce != used);
    if (!has_run_out || pass.sent >= LoginGate::kMostFailures) break;
  }
  pass.result = LoginGate::Result::refused;
  is_refused_ = true;
  return give_up(request, Outcome::Kind::unauthorized, kWrongLogin);
}

// Null if the gate is closed, or still busy at the deadline.
std::unique_ptr<RtspClient::Pass> RtspClient::await_pass(const RtspRequest& request, int tries,
                                                         Clock::time_point deadline) {
  constexpr auto kPoll = 5ms;
  const LoginGate::Request asked{target_.address.text(), tries, request.method};
  for (;;) {
    const LoginGate::Answer answer = gate_->ask(asked, Clock::now());
    if (answer == LoginGate::Answer::granted) return std::make_unique<Pass>(*gate_, asked);
    if (answer == LoginGate::Answer::closed || Clock::now() >= deadline) return nullptr;
    if (session_) {
      channel_.idle(Clock::now() + kPoll, request.wait);
    } else {
      channel_.pause(kPoll);  // The camera may have hung up after its challenge.
    }
  }
}

// With a pass, the request carries the login.
RtspMessage RtspClient::send(const RtspRequest& request, Pass* pass) {
  const auto patience = request.patience.value_or(pass != nullptr ? std::max(timeout_, kLoginPatience) : 2 * timeout_);
  const bool may_reconnect = !session_ || channel_.is_udp();
  for (;;) {
    if (!channel_.is_open() && may_reconnect) channel_.connect(target_.address);
    GstRTSPMessage* made = nullptr;
    gst_rtsp_message_new_request(&made, request.method, request.uri.c_str());
    const RtspMessage message(made);
    // mediamtx holds up for a second each client whose name begins with GStreamer.
    gst_rtsp_message_add_header(made, GST_RTSP_HDR_USER_AGENT, "gst-torch (GStreamer)");
    if (session_ && !session_->empty()) gst_rtsp_message_add_header(made, GST_RTSP_HDR_SESSION, session_->c_str());
    for (const auto& [field, value] : request.headers) gst_rtsp_message_add_header(made, field, value.c_str());
    if (pass != nullptr && challenge_) {
      const std::string method = gst_rtsp_method_as_text(request.method);
      gst_rtsp_message_add_header(
          made, GST_RTSP_HDR_AUTHORIZATION,
          authorization(*challenge_, target_.login, method, request.uri, client_nonce_).c_str());
      ++pass->sent;
    }
    try {
      // A stop waits a moment for the answer to a login, which would otherwise count as failed.
      return channel_.exchange(made, Clock::now() + patience,
                               pass != nullptr ? RtspChannel::Wait::until_aborted : request.wait);
    } catch (const HangUp&) {
      // Some cameras hang up after each challenge.
      if (!may_reconnect || !channel_.has_answered()) throw;
    }
  }
}

// Some cameras offer an algorithm that they then refuse, so each failure moves on to the next.
bool RtspClient::adopt_challenge(GstRTSPMessage* response) {
  std::vector<Challenge> offers = challenges_in(response);
  if (offers.empty()) return false;
  Challenge& chosen = offers[gate_->setbacks() % offers.size()];
  if (challenge_ && challenge_->nonce == chosen.nonce) chosen.uses = challenge_->uses;
  challenge_ = std::move(chosen);
  return true;
}

RtspMessage RtspClient::give_up(const RtspRequest& request, Outcome::Kind kind, const std::string& reason) {
  if (!request.patience) throw Failure(kind, reason);
  return nullptr;
}

}  // namespace gsttorch::camera
