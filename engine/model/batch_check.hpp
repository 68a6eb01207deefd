#pragma once

#include "engine/model/model.hpp"

namespace gsttorch {

// Whether each image in a batch of this size gets the outputs that it gets alone. A trace may hold only at its own
// batch size, or fill only its first slots. Throws Error if the device has no room to find out.
bool is_right_in_batches_of(const Model& model, int batch);

}  // namespace gsttorch
