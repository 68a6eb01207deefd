#include "engine/tasks/task_registry.hpp"

#include <algorithm>
#include <mutex>

#include "engine/tasks/builtin_tasks.hpp"

namespace gsttorch {
namespace {

struct TaskRegistry {
  std::mutex mutex;
  std::vector<TaskType> types = builtin_task_types();
};

TaskRegistry& task_registry() {
  static auto* const registry = new TaskRegistry;  // Never destroyed: a model may load while the process exits.
  return *registry;
}

}  // namespace

void register_task(const TaskType& type) {
  TaskRegistry& registry = task_registry();
  const std::scoped_lock lock(registry.mutex);
  registry.types.insert(registry.types.begin(), type);
}

TaskType find_task(const TaskRequest& request) {
  TaskRegistry& registry = task_registry();
  const std::scoped_lock lock(registry.mutex);
  return *std::ranges::find_if(registry.types, [&](const TaskType& type) { return type.claims(request); });
}

}  // namespace gsttorch
