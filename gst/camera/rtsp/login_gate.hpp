// Keeps a wrong password from locking the user out: cameras do that after five failed logins. Reads no clock.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <set>
#include <string>

#include "gst/camera/monitor.hpp"

namespace gsttorch::camera {

// Decides when one login may be sent to one camera. A request holds room for its failure until it is answered, so the
// limit holds however many threads ask. Thread-safe.
class LoginGate {
 public:
  static constexpr int kMostFailures = 4;
  // Ten minutes, and a little for the camera's clock.
  static constexpr std::chrono::seconds kWindow{605};

  enum class Answer : std::uint8_t {
    granted,
    busy,    // Until another request is answered.
    closed,  // For seconds or minutes.
  };
  enum class Result : std::uint8_t { accepted, refused, unanswered, unchecked };

  struct Request {
    auto operator<=>(const Request&) const = default;

    std::string path;  // A user may be barred from some streams.
    int tries = 1;     // How often the login may be sent.
    int method = 0;
  };

  // The gate that all elements of the process share for `key`.
  static std::shared_ptr<LoginGate> shared(const std::string& key, Clock::time_point now);

  Answer ask(const Request& request, Clock::time_point now);
  // Ends what was granted. The login was sent `sent` times.
  void settle(const Request& request, int sent, Result result, Clock::time_point now);

  // Whether the latest failure was a refusal, and not silence.
  bool was_refused() const;
  // How many attempts have ever failed.
  unsigned setbacks() const;

 private:
  Clock::time_point next_turn(bool has_failed) const;
  bool is_slow(const Request& request) const { return slow_.contains({request.path, request.method}); }
  bool has_to_wait(const Request& request, int room, bool is_trusted, Clock::time_point now) const;

  mutable std::mutex mutex_;
  std::deque<Clock::time_point> failures_;  // Within the window.
  std::set<std::string> failed_paths_;
  std::multimap<Request, Clock::time_point> unanswered_;  // With the time of each grant.
  std::set<std::pair<std::string, int>> slow_;            // The paths and methods whose latest answer was slow.
  Clock::time_point last_failure_;
  Clock::time_point last_grant_;
  int streak_ = 0;
  unsigned setbacks_ = 0;
  bool is_proven_ = false;  // Accepted, and since then refused only on paths that had failed before.
  bool is_wanted_ = false;  // A path that has not failed is waiting.
  bool was_refused_ = false;
};

}  // namespace gsttorch::camera
