// Object detection: a box, a class and a confidence for each object.
#pragma once

#include "engine/tasks/task.hpp"

namespace gsttorch {

TaskType detect_task_type();

}  // namespace gsttorch
