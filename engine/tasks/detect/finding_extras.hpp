// Finds a model's masks, keypoints and angles: in the columns after its scores, or in outputs of their own.
#pragma once

#include "engine/tasks/detect/families.hpp"

namespace gsttorch {

// How many of the columns from `first_class` on are the scores of classes. It may be less than 1.
int count_class_columns(const Matrix& rows, int first_class, const ProbeOutputs& probe);

// Reads the columns from `first` on as mask coefficients, keypoints or an angle. The rows start with a box.
void read_extra_columns(const Matrix& rows, int first, const ProbeOutputs& probe, OutputMapping& mapping);

// Reads these outputs, for N rows: keypoints [1,N,K,2] or [1,N,K,3]; masks [1,N,H,W] or [1,N,1,H,W]; and coefficients
// [1,N,M] with prototypes [1,M,H,W].
void read_extra_outputs(const ProbeOutputs& probe, OutputMapping& mapping);

// Reads the masks of a DETR, which has a grid of logits for each query.
void read_query_masks(const ProbeOutputs& probe, OutputMapping& mapping);

// Whether these are the names that Ultralytics gives to a model's input and its first output.
bool has_ultralytics_names(const ProbeOutputs& probe);

}  // namespace gsttorch
