// Settles how a model's own selection of boxes and ours fit together.
#pragma once

#include "engine/model/model.hpp"

namespace gsttorch {

// For a model whose head has been read. `description` is the file's own, and `outputs` are for trial picture 0.
// Throws Error.
void settle_selection(Model& model, const Description& description, const std::vector<PlainTensor>& outputs);

// Makes the model give every box over the user's threshold, and returns the limits to select its boxes with.
// Thread-safe. Throws Error if it has a higher threshold that cannot be lowered.
Limits apply_limits(const Model& model, Limits limits);

}  // namespace gsttorch
