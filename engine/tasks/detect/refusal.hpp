#pragma once

#include <span>
#include <string>
#include <string_view>

#include "engine/core/error.hpp"
#include "engine/tasks/detect/layout.hpp"

namespace gsttorch {

// The error for outputs for which no layout was chosen. It says what they are, or what to set. `asked` are the layouts
// that the user or the file named, and `fitting` are those that could read the outputs.
// It throws WrongElement instead if the outputs are those of a classifier.
Error unknown_layout_error(const ProbeOutputs& probe, std::span<const std::string> asked,
                           std::span<const std::string_view> fitting);

}  // namespace gsttorch
