#pragma once

#include "engine/tasks/task.hpp"

namespace gsttorch {

// Gives a region a class, a text or an embedding, as the attributes of its analysis.
TaskType classify_task_type();

}  // namespace gsttorch
