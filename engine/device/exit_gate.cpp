#include "engine/device/exit_gate.hpp"

#include <atomic>
#include <cstdlib>
#include <mutex>
#include <shared_mutex>

namespace gsttorch {
namespace {

std::atomic<bool> exiting{false};

std::shared_timed_mutex& gate() {
  static auto* const mutex = new std::shared_timed_mutex;  // Never destroyed: threads try it to the very end.
  return *mutex;
}

void close_gate() {
  // The wait is bounded, in case exit() was called from the very work that it waits for, as a signal handler can do.
  constexpr std::chrono::seconds kExitTimeout(20);
  if (!exiting.exchange(true)) const std::unique_lock all_done(gate(), kExitTimeout);
}

}  // namespace

bool unless_exiting(const std::function<void()>& work) {
  if (exiting) return false;
  const std::shared_lock passing(gate());
  if (exiting) return false;
  work();
  return true;
}

void arm_exit_gate() {
  static_cast<void>(std::atexit(close_gate));
}

}  // namespace gsttorch
