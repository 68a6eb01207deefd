// PyTorch's operators in terms of a plan's own.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "engine/compiler/graph.hpp"

namespace gsttorch::plan {

struct Tensor {
  Id id;
};
struct Unreadable {};

// Nothing stands for None. Booleans are integers, and a tensor of no dimensions is a number.
using Argument = std::variant<std::monostate, Unreadable, Tensor, std::vector<Tensor>, std::int64_t, double, Shape,
                              std::vector<double>>;

// `name` is as in "aten::conv2d".
bool knows_operator(std::string_view name);

// Adds nodes that do the same, and returns the result: one tensor or a list. Nothing if a plan cannot take these
// arguments, in which case any nodes that it added go unused.
std::optional<Argument> add_operator(Graph& graph, std::string_view name, std::span<const Argument> arguments);

// A cast to fp32 or to fp16.
Id add_cast(Graph& graph, Id value, bool wide);

}  // namespace gsttorch::plan
