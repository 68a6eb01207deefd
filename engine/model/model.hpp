#pragma once

#include <filesystem>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/compiler/lowering.hpp"
#include "engine/core/error.hpp"
#include "engine/tasks/detect/layout.hpp"

namespace gsttorch {

class PlannedNetwork;

enum class Channels : std::uint8_t { rgb, bgr, grey };

// What a user may say about a model, beyond its file.
struct ModelOptions {
  std::optional<Precision> precision;  // Nothing for the fastest that keeps accuracy.
  std::string layout;                  // Empty to go by the file.
  std::optional<Size> input_size;
  bool optimize = true;
  // Each replaces that part of the file's or the family's preprocessing.
  std::optional<Resize> resize;
  std::optional<Channels> channels;
  std::optional<Triple> mean;
  std::optional<Triple> deviation;
  std::optional<float> padding;
  bool operator==(const ModelOptions&) const = default;
};

// A detector that has been loaded and tried out, with all that is needed to feed it and read it.
struct Model {
  // It has one of these two. A plan for the CPU is a program.
  std::shared_ptr<const Program> program;
  std::shared_ptr<const PlannedNetwork> planned;
  Coverage coverage;
  Device device;
  Precision precision = Precision::fp32;
  Size input;
  Preprocessing preprocessing;
  std::string layout;
  HeadPlan head;
  std::vector<Shape> output_shapes;  // Of the outputs that the head reads, at batch 1.
  std::vector<std::string> labels;   // One for each class.
  std::vector<std::string> warnings;
  bool counts_classes = true;  // False if it gives ids, and does not say how many there are.
  bool is_compiled = false;    // A package, whose device and precision are fixed.
  int least_batch = 1;         // Smaller batches cost as much.
  int most_batch = std::numeric_limits<int>::max();
  int trusted_batch = 1;               // The largest that it was made for.
  bool caps_boxes = false;             // It gives only its best boxes, so more may be left when every row is filled.
  bool suppresses_on_request = false;  // Nothing tells whether its rows need NMS, so iou-threshold decides.
  std::shared_ptr<InnerThreshold> inner_threshold;  // What its graph reads in place of some constants, if anything.
  bool lowers_threshold = false;                    // Those have proved to be its confidence threshold.
  float least_threshold = 0;                        // It drops boxes below this, whatever is asked.
};

Error not_a_number_error(const Model& model);

// What precision=auto tries first.
Precision preferred_precision(const Device& device);

// Where LibTorch has no CUDA, a model that cannot be planned whole comes back for the CPU. Throws Error.
Model load_model(const std::filesystem::path& file, const Device& device, const ModelOptions& options);

}  // namespace gsttorch
