// The list of tasks. Both functions are thread-safe.
#pragma once

#include "engine/tasks/task.hpp"

namespace gsttorch {

// Adds a task that is asked before the built-in ones.
void register_task(const TaskType& type);

// The first task that claims the model. Detection takes what no other task claims, and says why if it cannot read it.
TaskType find_task(const TaskRequest& request);

}  // namespace gsttorch
