#include "engine/backends/libtorch/operators.hpp"

#include <ATen/core/dispatch/Dispatcher.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <numbers>
#include <stdexcept>
#include <utility>

#include "engine/backends/libtorch/boxed.hpp"
#include "engine/backends/libtorch/program.hpp"
#include "engine/core/text.hpp"

namespace gsttorch {
namespace {

constexpr std::array<std::pair<at::ScalarType, ir::DataType>, 10> kDataTypes{{
    {at::kFloat, ir::DataType::fp32},
    {at::kHalf, ir::DataType::fp16},
    {at::kBFloat16, ir::DataType::bf16},
    {at::kDouble, ir::DataType::fp64},
    {at::kBool, ir::DataType::boolean},
    {at::kByte, ir::DataType::uint8},
    {at::kChar, ir::DataType::int8},
    {at::kShort, ir::DataType::int16},
    {at::kInt, ir::DataType::int32},
    {at::kLong, ir::DataType::int64},
}};

ir::DataType data_type_of(at::ScalarType type) {
  for (const auto& [theirs, ours] : kDataTypes) {
    if (theirs == type) return ours;
  }
  return ir::DataType::other;
}

struct Boxing {
  c10::IValue operator()(ir::None /*none*/) const { return {}; }
  c10::IValue operator()(const ir::TensorConstant& tensor) const { return tensor.value->value; }
  c10::IValue operator()(const ir::OpaqueConstant& opaque) const { return opaque.value->value; }
  template <class Literal>
  c10::IValue operator()(const Literal& literal) const {
    return literal;
  }
};

ir::OperatorPtr container_operator(std::string name, std::function<void(Stack&)> run) {
  return with_kernel({.name = std::move(name), .aliases_everything = true}, std::move(run));
}

// On the CPU, LibTorch takes GELU from oneDNN, whose erf depends on the processor and can be ten times less exact.
// Returns false, and leaves the stack alone, where LibTorch's own is exact.
bool run_exact_gelu(Stack& stack) {
  const at::Tensor& input = stack.at(0).toTensor();
  if (!input.is_cpu() || input.scalar_type() != at::kFloat || stack.at(1).toStringRef() != "none") return false;
  at::Tensor result = input.mul(-1 / std::numbers::sqrt2).erfc_().mul_(0.5).mul_(input);
  stack.clear();
  stack.emplace_back(std::move(result));
  return true;
}

}  // namespace

at::ScalarType scalar_type_of(ir::DataType type) {
  for (const auto& [theirs, ours] : kDataTypes) {
    if (ours == type) return theirs;
  }
  throw std::invalid_argument("LibTorch has no such data type");
}

c10::IValue boxed(const ir::Constant& constant) {
  return std::visit(Boxing(), constant);
}

Stack boxed_all(std::span<const ir::Constant> constants) {
  Stack values(constants.size());
  std::ranges::transform(constants, values.begin(), boxed);
  return values;
}

ir::Constant as_constant(const c10::IValue& value) {
  if (value.isNone()) return ir::None();
  if (value.isBool()) return value.toBool();
  if (value.isInt()) return value.toInt();
  if (value.isDouble()) return value.toDouble();
  if (value.isString()) return value.toStringRef();
  if (value.isIntList()) return value.toIntVector();
  if (value.isDoubleList()) return value.toDoubleVector();
  auto held = std::make_shared<const ir::RuntimeValue>(ir::RuntimeValue{value});
  if (!value.isTensor() || !value.toTensor().defined() || value.toTensor().is_nested())
    return ir::OpaqueConstant{value.isDevice() ? value.toDevice().str() : value.tagKind(), std::move(held)};
  const at::Tensor& tensor = value.toTensor();
  return ir::TensorConstant{tensor.sizes().vec(), data_type_of(tensor.scalar_type()), std::move(held)};
}

std::vector<ir::Constant> as_constants(const Stack& values) {
  std::vector<ir::Constant> constants(values.size());
  std::ranges::transform(values, constants.begin(), as_constant);
  return constants;
}

const at::Tensor& tensor_of(const ir::TensorConstant& constant) {
  return constant.value->value.toTensor();
}

PlainTensor values_of(const ir::TensorConstant& tensor) {
  return plain(tensor_of(tensor).to(at::kCPU, at::kFloat).contiguous());
}

ir::Operator operator_of(const c10::FunctionSchema& schema) {
  ir::Operator op{schema.name(), schema.overload_name()};
  for (const c10::Argument& argument : schema.arguments()) {
    const c10::AliasInfo* alias = argument.alias_info();
    ir::Parameter& parameter = op.parameters.emplace_back(
        ir::Parameter{argument.name(), alias != nullptr, alias != nullptr && alias->isWrite()});
    if (const std::optional<c10::IValue>& value = argument.default_value())
      parameter.default_value = as_constant(*value);
  }
  op.aliases_everything = schema.aliasAnalysis() == c10::AliasAnalysisKind::INTERNAL_SPECIAL_CASE;
  return op;
}

ir::OperatorPtr with_kernel(ir::Operator op, std::function<void(Stack&)> run) {
  op.kernel = std::make_shared<const ir::Kernel>(ir::Kernel{std::move(run)});
  return std::make_shared<const ir::Operator>(std::move(op));
}

ir::OperatorPtr find_operator(const std::string& name, const std::string& overload) {
  const std::optional<c10::OperatorHandle> handle = c10::Dispatcher::singleton().findSchema({name, overload});
  if (!handle) return nullptr;
  ir::Operator op = operator_of(handle->schema());
  // That is how a library registers an operator without saying what it does.
  op.has_side_effects =
      !name.starts_with("aten::") && handle->schema().aliasAnalysis() == c10::AliasAnalysisKind::CONSERVATIVE;
  op.is_nondeterministic = handle->hasTag(at::Tag::nondeterministic_seeded);
  op.has_data_dependent_shape =
      handle->hasTag(at::Tag::dynamic_output_shape) || handle->hasTag(at::Tag::data_dependent_output);
  const bool is_gelu = name == "aten::gelu" && overload.empty();
  return with_kernel(std::move(op), [resolved = *handle, is_gelu](Stack& stack) {
    if (!is_gelu || !run_exact_gelu(stack)) resolved.callBoxed(stack);
  });
}

ir::OperatorPtr operator_named(const std::string& name, const std::string& overload) {
  ir::OperatorPtr op = find_operator(name, overload);
  if (!op)
    throw std::invalid_argument(concat("LibTorch has no operator ", name, overload.empty() ? "" : ".", overload));
  return op;
}

ir::OperatorPtr list_operator(const c10::TypePtr& element) {
  return container_operator("prim::ListConstruct", [element](Stack& stack) {
    c10::impl::GenericList list(element);
    list.reserve(stack.size());
    for (c10::IValue& value : stack) list.push_back(std::move(value));
    stack.clear();
    stack.emplace_back(std::move(list));
  });
}

ir::OperatorPtr tensor_list_operator() {
  return list_operator(c10::TensorType::get());
}

ir::OperatorPtr tuple_operator() {
  return container_operator("prim::TupleConstruct", [](Stack& stack) {
    c10::IValue tuple =
        c10::ivalue::Tuple::create(Stack(std::make_move_iterator(stack.begin()), std::make_move_iterator(stack.end())));
    stack.clear();
    stack.push_back(std::move(tuple));
  });
}

ir::OperatorPtr unpack_list_operator() {
  return container_operator("prim::ListUnpack", [](Stack& stack) {
    const c10::IValue list = std::move(stack.at(0));
    const c10::ArrayRef<c10::IValue> elements = list.toListRef();
    stack.assign(elements.begin(), elements.end());
  });
}

ir::OperatorPtr unpack_tuple_operator() {
  return container_operator("prim::TupleUnpack", [](Stack& stack) {
    const c10::IValue tuple = std::move(stack.at(0));
    const auto& elements = tuple.toTupleRef().elements();
    stack.assign(elements.begin(), elements.end());
  });
}

}  // namespace gsttorch
