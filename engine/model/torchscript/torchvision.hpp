// What torchvision's scripted detectors need, without torchvision.
#pragma once

#include <torch/csrc/jit/api/module.h>
#include <torch/library.h>

#include <mutex>
#include <optional>

#include "engine/model/description.hpp"

namespace gsttorch {

// While this lives, files that call torchvision::nms or torchvision::roi_align load. The names are only borrowed,
// since a process that later imported torchvision would abort on finding them taken.
class TorchvisionNames {
 public:
  TorchvisionNames();

 private:
  std::scoped_lock<std::mutex> lock_;
  torch::Library names_;
};

// Whether the module takes a list of pictures, and not a batch.
bool takes_list(const torch::jit::Module& module);

// An input at which the module's own resizing changes nothing.
Description describe_torchvision(const torch::jit::Module& module);

// How many boxes the module gives for a picture at most.
std::int64_t most_boxes(const torch::jit::Module& module);

// Mask R-CNN ends by pasting each small mask into a blank picture. This makes it give the small masks instead.
void skip_mask_pasting(torch::jit::Block& block);

// A dict of boxes, scores and labels for each picture, as one tensor of the end2end layout. If there are masks or
// keypoints, it is a tuple in which they follow. Nothing for other results.
std::optional<c10::IValue> as_rows(const c10::IValue& result, std::int64_t most_boxes);

}  // namespace gsttorch
