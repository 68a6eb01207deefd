#include "engine/device/cpu_budget.hpp"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <fstream>
#include <future>
#include <mutex>
#include <thread>

#include "engine/core/text.hpp"

namespace gsttorch {
namespace {

std::string contents(const std::filesystem::path& path) {
  std::string text;
  std::ifstream file(path);
  std::getline(file, text, '\0');
  return std::string(trim(text));
}

std::optional<double> group_quota(const std::filesystem::path& group) {
  std::vector<std::string> numbers = split(contents(group / "cpu.max"), ' ');
  if (numbers.size() != 2) numbers = {contents(group / "cpu.cfs_quota_us"), contents(group / "cpu.cfs_period_us")};
  const double quota = parse_natural(numbers[0]).value_or(0);  // "max" and -1 stand for no limit.
  const double period = parse_natural(numbers[1]).value_or(0);
  return quota > 0 && period > 0 ? std::optional(quota / period) : std::nullopt;
}

class ComputeThread {
 public:
  ComputeThread() {
    std::thread([this] { serve(); }).detach();
  }

  void run(const std::function<void()>& work) {
    // The caller owns the exception. In the future's state it could be destroyed later by the compute thread, behind
    // a reference count that ThreadSanitizer cannot see.
    std::exception_ptr failure;
    std::packaged_task<void()> task([&] {
      try {
        work();
      } catch (...) {
        failure = std::current_exception();
      }
    });
    std::future<void> done = task.get_future();
    {
      const std::scoped_lock lock(mutex_);
      tasks_.push_back(std::move(task));
    }
    arrived_.notify_one();
    done.get();
    if (failure) std::rethrow_exception(failure);
  }

 private:
  [[noreturn]] void serve() {
    pthread_setname_np(pthread_self(), "torch-compute");
    for (;;) {
      std::unique_lock lock(mutex_);
      arrived_.wait(lock, [&] { return !tasks_.empty(); });
      std::packaged_task<void()> task = std::move(tasks_.front());
      tasks_.pop_front();
      lock.unlock();
      task();
    }
  }

  std::mutex mutex_;
  std::condition_variable arrived_;
  std::deque<std::packaged_task<void()>> tasks_;
};

}  // namespace

std::optional<double> cpu_quota(std::string_view membership, const std::filesystem::path& root) {
  std::optional<double> tightest;
  for (const std::string& line : split(membership, '\n')) {
    const std::vector<std::string> fields = split(line, ':');  // id:controllers:path
    if (fields.size() < 3) continue;
    const std::vector<std::string> controllers = split(fields[1], ',');
    if (!fields[1].empty() && std::ranges::count(controllers, "cpu") == 0) continue;
    for (auto group = std::filesystem::path(fields[2]).relative_path();; group = group.parent_path()) {
      const std::optional<double> quota = group_quota(root / fields[1] / group);
      if (quota && (!tightest || *quota < *tightest)) tightest = quota;
      if (group.empty()) break;
    }
  }
  return tightest;
}

int cpu_budget() {
  static const int budget = [] {
    cpu_set_t allowed;
    int cores = static_cast<int>(std::thread::hardware_concurrency());
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) cores = CPU_COUNT(&allowed);
    // Rounded down, since a process that exceeds its quota is throttled as a whole until the next period.
    if (const auto quota = cpu_quota(contents("/proc/self/cgroup"), "/sys/fs/cgroup")) {
      cores = std::min(cores, static_cast<int>(*quota));
    }
    return std::max(1, cores);
  }();
  return budget;
}

void on_compute_thread(const std::function<void()>& work) {
  static auto* const thread = new ComputeThread;  // Never destroyed: its thread lasts as long as the process.
  thread->run(work);
}

}  // namespace gsttorch
