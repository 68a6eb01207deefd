// Decides whose child an object is, if the crops of several objects show it.
#pragma once

#include <span>
#include <vector>

#include "engine/core/orientation.hpp"
#include "engine/regions/merge.hpp"

namespace gsttorch {

// `parents` has the object of each view. A parent must hold as much of the child as any other does. Among those, the
// best has no such child yet, is small, and has the child in its outline and near its upright axis.
void choose_parents(std::span<MergedObject> children, std::span<const Detection* const> parents,
                    const Orientation& orientation);

}  // namespace gsttorch
