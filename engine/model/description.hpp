// What a model file says about itself.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/core/view.hpp"

namespace gsttorch {

// What exporters put in an archive beside the model. Each is empty if it is not there.
struct ArchiveNotes {
  std::string own;            // gst-torch.json
  std::string ultralytics;    // config.txt, from Ultralytics or YOLOv5
  std::string traced_inputs;  // The pickle in which torch.jit.trace records the shape of its example.
};

struct Description {
  std::vector<std::string> layouts;  // It has one of these, the likeliest first. Empty if it does not say.
  std::optional<Size> input;
  std::optional<Preprocessing> preprocessing;
  std::vector<std::string> labels;
  bool any_size = true;                  // It is not known to hold at `input` alone.
  int channels = 0;                      // 0 if it does not say.
  bool takes_bytes = false;              // It was traced on uint8, so it scales its pixels itself.
  int own_batch = 0;                     // That of the trace; 0 if it does not say.
  bool has_extras = false;               // Masks or keypoints.
  float most_iou = 1;                    // Below 1 if its boxes are yet to be suppressed.
  std::string pytorch;                   // The release that exported it.
  bool is_ours = false;                  // It comes from gst-torch.json.
  bool selects_boxes = false;            // Ultralytics says that it is end-to-end, or has NMS inside.
  std::optional<float> least_threshold;  // It drops boxes below this.
};

// Throws Error.
Description describe(const ArchiveNotes& notes);

}  // namespace gsttorch
