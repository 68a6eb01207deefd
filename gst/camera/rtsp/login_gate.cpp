#include "gst/camera/rtsp/login_gate.hpp"

#include <algorithm>
#include <array>

namespace gsttorch::camera {

using namespace std::chrono_literals;

std::shared_ptr<LoginGate> LoginGate::shared(const std::string& key, Clock::time_point now) {
  struct Entry {
    std::shared_ptr<LoginGate> gate;
    Clock::time_point last_use;
  };
  struct Gates {
    std::mutex mutex;
    std::map<std::string, Entry> entries;
  };
  // Never destroyed, since an application may exit while its cameras play.
  static auto* const gates = new Gates;
  const std::scoped_lock lock(gates->mutex);
  Entry& entry = gates->entries[key];
  if (!entry.gate) entry.gate = std::make_shared<LoginGate>();
  entry.last_use = now;
  std::shared_ptr<LoginGate> gate = entry.gate;
  std::erase_if(gates->entries, [&](const auto& other) {
    LoginGate& idle = *other.second.gate;
    if (other.second.gate.use_count() > 1) return false;
    const std::scoped_lock idle_lock(idle.mutex_);
    return now - std::max(other.second.last_use, idle.last_grant_) > 2 * kWindow;
  });
  return gate;
}

// The first pauses are short, since a camera that is starting up may refuse anyone.
Clock::time_point LoginGate::next_turn(bool has_failed) const {
  static constexpr std::array<std::chrono::seconds, 5> kPauses{0s, 10s, 30s, 280s, 160s};
  const std::chrono::seconds pause = kPauses.at(std::min<std::size_t>(streak_, kPauses.size() - 1));
  return last_failure_ + pause + (has_failed && is_wanted_ && streak_ > 0 ? 10s : 0s);
}

bool LoginGate::has_to_wait(const Request& request, int room, bool is_trusted, Clock::time_point now) const {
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
  // A recorder may take seconds over each channel whose camera is off. Those leave room for the rest.
  if (tries > room || (is_slow(request) && slow_tries > std::max(room - 2, request.tries))) return true;
  if (!is_trusted) return !unanswered_.empty();
  // Failing all at once would leave no early retry. But a stream that is slow to answer must not hold up the rest.
  return prompt_requests >= 2 && now - last_grant_ <= 250ms;
}

LoginGate::Answer LoginGate::ask(const Request& request, Clock::time_point now) {
  const std::scoped_lock lock(mutex_);
  while (!failures_.empty() && now - failures_.front() >= kWindow) failures_.pop_front();
  const bool has_failed = failed_paths_.contains(request.path);
  const bool is_trusted = is_proven_ && !has_failed;
  // A stream that the user is barred from leaves the last try to the others.
  const int room = kMostFailures - static_cast<int>(failures_.size()) - (is_proven_ && has_failed ? 1 : 0);
  if (request.tries > room || (!is_trusted && now < next_turn(has_failed))) {
    is_wanted_ = is_wanted_ || (!has_failed && !is_trusted);
    return Answer::closed;
  }
  if (has_to_wait(request, room, is_trusted, now)) return Answer::busy;
  unanswered_.emplace(request, now);
  last_grant_ = now;
  is_wanted_ = is_wanted_ && has_failed;
  return Answer::granted;
}

void LoginGate::settle(const Request& request, int sent, Result result, Clock::time_point now) {
  const std::scoped_lock lock(mutex_);
  const std::string& path = request.path;
  if (const auto granted = unanswered_.find(request); granted != unanswered_.end()) {
    slow_.erase({path, request.method});
    if (now - granted->second > 2s) slow_.emplace(path, request.method);
    unanswered_.erase(granted);
  }
  if (result == Result::accepted) {
    is_proven_ = true;
    if (failed_paths_.erase(path) > 0) streak_ = 0;
    return;
  }
  // Silence may hide a refusal. For a login that is known to be good, it is far likelier an outage.
  if (sent == 0 || result == Result::unchecked || (result == Result::unanswered && is_proven_)) return;
  if (failed_paths_.insert(path).second) is_proven_ = false;
  failures_.insert(failures_.end(), sent, now);
  last_failure_ = now;
  streak_ = std::min(streak_ + sent, kMostFailures);
  was_refused_ = result == Result::refused;
  ++setbacks_;
}

bool LoginGate::was_refused() const {
  const std::scoped_lock lock(mutex_);
  return was_refused_;
}

unsigned LoginGate::setbacks() const {
  const std::scoped_lock lock(mutex_);
  return setbacks_;
}

}  // namespace gsttorch::camera
