// The parts of a network graph that are opaque to the compiler: boxed values, and kernels that work on a stack of them.
#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/core/function_schema.h>
#include <ATen/core/ivalue.h>
#include <torch/library.h>

#include <functional>
#include <span>
#include <vector>

#include "engine/backends/libtorch/operators.hpp"

namespace gsttorch {

using Stack = std::vector<c10::IValue>;

struct ir::RuntimeValue {
  c10::IValue value;
};

struct ir::Kernel {
  // The stack holds the inputs and nothing else. It replaces them with the results. Threads may call it at once.
  std::function<void(Stack&)> run;
};

at::ScalarType scalar_type_of(ir::DataType type);

c10::IValue boxed(const ir::Constant& constant);
Stack boxed_all(std::span<const ir::Constant> constants);
ir::Constant as_constant(const c10::IValue& value);
std::vector<ir::Constant> as_constants(const Stack& values);
const at::Tensor& tensor_of(const ir::TensorConstant& constant);

// An operator with the schema's name and parameters, and no kernel yet.
ir::Operator operator_of(const c10::FunctionSchema& schema);
ir::OperatorPtr with_kernel(ir::Operator op, std::function<void(Stack&)> run);

// prim::ListConstruct, for elements of any type.
ir::OperatorPtr list_operator(const c10::TypePtr& element);

// A place to define operators of our own in the dispatcher, as gsttorch::NAME. The caller keeps it in a static. It is
// never destroyed, since graphs refer to the operators until the process ends.
inline torch::Library& new_own_operators() {
  return *new torch::Library(torch::Library::FRAGMENT, "gsttorch", std::nullopt, __FILE__, __LINE__);
}

}  // namespace gsttorch
