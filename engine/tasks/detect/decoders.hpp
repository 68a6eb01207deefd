// From a detector's outputs to objects in pixels of the frame.
#pragma once

#include <memory>

#include "engine/tasks/detect/layout.hpp"
#include "engine/tasks/detect/select.hpp"
#include "engine/tasks/task.hpp"

namespace gsttorch {

struct DetectConfig : TaskConfig {
  BoxFilter filter;
  int reported = kMaxDetections;  // Boxes past this many are surplus.
  bool model_caps_boxes = false;  // More objects may exist when every row of the output is filled.
  int most_per_class = 0;         // The same when a class has this many, unless it is 0.
};

// Each slot's config must be a DetectConfig.
std::unique_ptr<Decoder<Space::host>> make_cpu_box_decoder(const OutputMapping& mapping);
std::unique_ptr<Decoder<Space::device>> make_gpu_box_decoder(const OutputMapping& mapping, int max_batch,
                                                             StreamHandle stream);

// Makes objects of what a decoder has left in the slot.
void write_objects(const OutputMapping& mapping, BatchSlot& slot);

}  // namespace gsttorch
