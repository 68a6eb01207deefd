// Keeps a wrong password from locking the user out, which cameras do after five failed logins. The caller passes in the
// time.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>

#include "gst/camera/clock.hpp"

namespace gsttorch::camera {

// Decides when one login may be sent to one camera. A request reserves a failure until it is answered, so the limit
// holds however many threads ask. Thread-safe.
class LoginThrottle {
 public:
  static constexpr int kMaxFailures = 4;
  // This is ten minutes, with a margin for the camera's clock.
  static constexpr std::chrono::seconds kWindow{605};

  enum class Answer : std::uint8_t {
    granted,
    busy,    // Ask again once another request is answered.
    closed,  // No login is allowed for seconds or minutes.
  };
  enum class Result : std::uint8_t { accepted, refused, unanswered, unchecked };

  struct Request {
    auto operator<=>(const Request&) const = default;

    std::string path;  // A user may be barred from some streams.
    int tries = 1;     // How often the login may be sent.
    int method = 0;
  };

  // Returns the throttle that all elements of the process share for `key`.
  static std::shared_ptr<LoginThrottle> shared(const std::string& key, Clock::time_point now);

  Answer ask(const Request& request, Clock::time_point now);
  // Completes a granted request, whose login was sent `sent` times.
  void complete(const Request& request, int sent, Result result, Clock::time_point now);

  // Whether the latest failure was a refusal, and not silence.
  bool was_refused() const;
  // How many attempts have ever failed.
  unsigned failed_attempts() const;

 private:
  Clock::time_point next_attempt_time(bool has_failed) const;
  bool is_slow(const Request& request) const { return slow_.contains({request.path, request.method}); }
  bool has_to_wait(const Request& request, int room, bool is_trusted, Clock::time_point now) const;

  mutable std::mutex mutex_;
  std::deque<Clock::time_point> failures_;  // These are the failures within kWindow.
  std::set<std::string> failed_paths_;
  std::multimap<Request, Clock::time_point> unanswered_;  // Each request has the time at which it was granted.
  std::set<std::pair<std::string, int>> slow_;            // The paths and methods whose latest answer was slow.
  Clock::time_point last_failure_;
  Clock::time_point last_grant_;
  int consecutive_failures_ = 0;
  unsigned failed_attempts_ = 0;
  // The login was accepted, and since then refused only on paths that had failed before.
  bool is_login_verified_ = false;
  bool has_waiting_path_ = false;  // A path that has not failed is waiting.
  bool was_refused_ = false;
};

}  // namespace gsttorch::camera
