#include "gst/camera/rtsp/login_throttle.hpp"

#include <algorithm>
#include <array>

namespace gsttorch::camera {

using namespace std::chrono_literals;

std::shared_ptr<LoginThrottle> LoginThrottle::shared(const std::string& key, Clock::time_point now) {
  struct Entry {
    std::shared_ptr<LoginThrottle> throttle;
    Clock::time_point last_use;
  };
  struct Throttles {
    std::mutex mutex;
    std::map<std::string, Entry> entries;
  };
  // The map is never destroyed, since an application may exit while its cameras play.
  static auto* const throttles = new Throttles;
  const std::scoped_lock lock(throttles->mutex);
  Entry& entry = throttles->entries[key];
  if (!entry.throttle) entry.throttle = std::make_shared<LoginThrottle>();
  entry.last_use = now;
  std::shared_ptr<LoginThrottle> throttle = entry.throttle;
  std::erase_if(throttles->entries, [&](const auto& other) {
    LoginThrottle& idle = *other.second.throttle;
    if (other.second.throttle.use_count() > 1) return false;
    const std::scoped_lock idle_lock(idle.mutex_);
    return now - std::max(other.second.last_use, idle.last_grant_) > 2 * kWindow;
  });
  return throttle;
}

// The first pauses are short, since a camera that is starting up may refuse anyone.
Clock::time_point LoginThrottle::next_attempt_time(bool has_failed) const {
  static constexpr std::array<std::chrono::seconds, 5> kPauses{0s, 10s, 30s, 280s, 160s};
  const std::chrono::seconds pause = kPauses.at(std::min<std::size_t>(consecutive_failures_, kPauses.size() - 1));
  return last_failure_ + pause + (has_failed && has_waiting_path_ && consecutive_failures_ > 0 ? 10s : 0s);
}

bool LoginThrottle::has_to_wait(const Request& request, int room, bool is_trusted, Clock::time_point now) const {
  int tries = request.tries;
  int slow_tries = request.tries;
  int prompt_requests = 0;
  for (const auto& [other, granted] : unanswered_) {
    tries += other.tries;
    if (is_slow(other)) {
      slow_tries += other.tries;
    } else {
      ++prompt_requests;
    }
  }
  // A recorder may take seconds to answer for a channel whose camera is off. Such requests must leave room for the
  // others.
  if (tries > room || (is_slow(request) && slow_tries > std::max(room - 2, request.tries))) return true;
  if (!is_trusted) return !unanswered_.empty();
  // Few requests go at once, since if all failed there would be no early retry. But a slow stream must not block the
  // rest.
  return prompt_requests >= 2 && now - last_grant_ <= 250ms;
}

LoginThrottle::Answer LoginThrottle::ask(const Request& request, Clock::time_point now) {
  const std::scoped_lock lock(mutex_);
  while (!failures_.empty() && now - failures_.front() >= kWindow) failures_.pop_front();
  const bool has_failed = failed_paths_.contains(request.path);
  const bool is_trusted = is_login_verified_ && !has_failed;
  // A stream that the user may not view leaves the last try to the other streams.
  const int room = kMaxFailures - static_cast<int>(failures_.size()) - (is_login_verified_ && has_failed ? 1 : 0);
  if (request.tries > room || (!is_trusted && now < next_attempt_time(has_failed))) {
    has_waiting_path_ = has_waiting_path_ || (!has_failed && !is_trusted);
    return Answer::closed;
  }
  if (has_to_wait(request, room, is_trusted, now)) return Answer::busy;
  unanswered_.emplace(request, now);
  last_grant_ = now;
  has_waiting_path_ = has_waiting_path_ && has_failed;
  return Answer::granted;
}

void LoginThrottle::complete(const Request& request, int sent, Result result, Clock::time_point now) {
  const std::scoped_lock lock(mutex_);
  const std::string& path = request.path;
  if (const auto granted = unanswered_.find(request); granted != unanswered_.end()) {
    slow_.erase({path, request.method});
    if (now - granted->second > 2s) slow_.emplace(path, request.method);
    unanswered_.erase(granted);
  }
  if (result == Result::accepted) {
    is_login_verified_ = true;
    if (failed_paths_.erase(path) > 0) consecutive_failures_ = 0;
    return;
  }
  // A missing answer may hide a refusal. If the login is known to be good, it is far more likely an outage.
  if (sent == 0 || result == Result::unchecked || (result == Result::unanswered && is_login_verified_)) return;
  if (failed_paths_.insert(path).second) is_login_verified_ = false;
  failures_.insert(failures_.end(), sent, now);
  last_failure_ = now;
  consecutive_failures_ = std::min(consecutive_failures_ + sent, kMaxFailures);
  was_refused_ = result == Result::refused;
  ++failed_attempts_;
}

bool LoginThrottle::was_refused() const {
  const std::scoped_lock lock(mutex_);
  return was_refused_;
}

unsigned LoginThrottle::failed_attempts() const {
  const std::scoped_lock lock(mutex_);
  return failed_attempts_;
}

}  // namespace gsttorch::camera
