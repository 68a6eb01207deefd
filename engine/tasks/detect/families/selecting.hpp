// How the families' own exporters give boxes that the model has already selected. Each is a Layout::find_head.
#pragma once

#include <optional>

#include "engine/tasks/detect/layout.hpp"

namespace gsttorch {

inline constexpr Size kPaddleSsdInput{300, 300};

std::optional<HeadMatch> find_yolo_rows(const ProbeOutputs& probe);
std::optional<HeadMatch> find_rtdetr_rows(const ProbeOutputs& probe);
std::optional<HeadMatch> find_torchvision_rows(const ProbeOutputs& probe);
std::optional<HeadMatch> find_pp_yoloe_rows(const ProbeOutputs& probe);
std::optional<HeadMatch> find_damo_yolo_rows(const ProbeOutputs& probe);
// For a family that has no such export of its own, but is often exported as YOLOv7 is, or by MMDeploy.
std::optional<HeadMatch> find_any_rows(const ProbeOutputs& probe);

// DeepStream-Yolo gives every family the same names. Whether this is one that takes RGB from 0 to 1.
bool is_yolo_for_deepstream(const ProbeOutputs& probe, int rows);

}  // namespace gsttorch
