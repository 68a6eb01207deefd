#pragma once

#include <vector>

#include "engine/tasks/detect/layout.hpp"

namespace gsttorch {

// Task::difference() for a detector. Box positions, box sizes, scores, prototypes and any further columns (class ids,
// angles, masks or keypoints) have different scales. So each group is measured by itself, and the worst counts.
double detection_difference(const OutputMapping& mapping, const std::vector<PlainTensor>& found,
                            const std::vector<PlainTensor>& expected);

}  // namespace gsttorch
