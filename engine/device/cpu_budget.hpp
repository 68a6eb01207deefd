// The process's one budget of threads for models on the CPU.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string_view>

namespace gsttorch {

// The tightest quota, in cores, on a process's control group and those above it. `membership` is the text of
// /proc/self/cgroup, and `root` is where the groups are mounted. Reads versions 1 and 2.
std::optional<double> cpu_quota(std::string_view membership, const std::filesystem::path& root);

// The cores that this process may use, by its affinity and its quota.
int cpu_budget();

// Runs `work` on the process's one compute thread, first come first served, and rethrows its exception. Every
// thread that calls LibTorch gets its own OpenMP thread pool, so a thread for each model would exceed the budget.
void on_compute_thread(const std::function<void()>& work);

}  // namespace gsttorch
