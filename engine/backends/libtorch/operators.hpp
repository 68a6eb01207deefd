// The operators that a front end or a pass can put in a network graph, and how to run the graph. This header needs
// none of LibTorch's.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "engine/backends/libtorch/backend.hpp"
#include "engine/compiler/network_graph.hpp"

namespace gsttorch {

// Looks an operator up in LibTorch's dispatcher, as in ("aten::add", "Tensor"). The first gives null if there is none,
// and the second throws std::invalid_argument.
ir::OperatorPtr find_operator(const std::string& name, const std::string& overload = {});
ir::OperatorPtr operator_named(const std::string& name, const std::string& overload = {});

// The dispatcher has no operators for containers. These take or give any number of elements.
ir::OperatorPtr tensor_list_operator();
ir::OperatorPtr tuple_operator();
ir::OperatorPtr unpack_list_operator();
ir::OperatorPtr unpack_tuple_operator();

// Our own version of one of torchvision's operators, by its name there, as in "torchvision::nms". Null for other names.
ir::OperatorPtr torchvision_operator(const std::string& name);
// Their schemas, each with its name, but without a namespace.
std::span<const char* const> torchvision_schemas();

// A copy on the host, in fp32.
PlainTensor values_of(const ir::TensorConstant& tensor);

// Runs a graph once, as it stands. Throws what its operators do.
std::vector<ir::Constant> run_graph(const ir::Graph& graph, std::span<const ir::Constant> inputs);

// Prepares a graph whose one input is a batch of pictures for the target. Throws Error.
std::shared_ptr<const Program> make_program(ir::Graph graph, const Target& target);

}  // namespace gsttorch
