#pragma once

#include <span>
#include <vector>

#include "cuda/operators/launch.hpp"

namespace gsttorch::cuda {

// Runs the launches in order, `rounds` times, and returns the shortest time of each in milliseconds.
std::vector<float> time_each(std::span<const Launch> launches, int rounds, StreamHandle stream);

}  // namespace gsttorch::cuda
