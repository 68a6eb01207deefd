#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>

namespace gsttorch {

// A mutex and its condition variable, which all of a source's threads share. No other code may be called under it.
class Monitor {
 public:
  using Clock = std::chrono::steady_clock;

  template <class Change>
  void change(const Change& change) {
    const std::scoped_lock lock(mutex_);
    change();
    changed_.notify_all();
  }

  template <class Read>
  auto read(const Read& read) {
    const std::scoped_lock lock(mutex_);
    return read();
  }

  template <class Condition>
  void wait(const Condition& condition) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, condition);
  }

  // Returns whether the condition came true.
  template <class Condition>
  bool wait_until(Clock::time_point deadline, const Condition& condition) {
    std::unique_lock lock(mutex_);
    return changed_.wait_until(lock, deadline, condition);
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
};

}  // namespace gsttorch
