#include "engine/compiler/network_graph.hpp"

#include <algorithm>
#include <array>
#include <ostream>
#include <utility>

#include "engine/core/text.hpp"

namespace gsttorch::ir {
namespace {

template <class BlockType, class NodePointer>
void collect_nodes(BlockType& block, std::vector<NodePointer>& nodes) {
  for (auto& node : block.nodes) {
    nodes.push_back(&node);
    for (auto& inner : node.blocks) collect_nodes(inner, nodes);
  }
}

struct TypeOfConstant {
  using enum Type::Kind;

  Type operator()(None /*none*/) const { return {none}; }
  Type operator()(bool /*flag*/) const { return {boolean}; }
  Type operator()(std::int64_t /*integer*/) const { return {number}; }
  Type operator()(double /*real*/) const { return {number}; }
  Type operator()(const std::string& /*text*/) const { return {string}; }
  Type operator()(const TensorConstant& /*tensor*/) const { return {tensor}; }
  Type operator()(const OpaqueConstant& /*opaque*/) const { return {other}; }
  template <class Number>
  Type operator()(const std::vector<Number>& /*numbers*/) const {
    return {list, {{number}}};
  }
};

struct TextOfConstant {
  std::string operator()(None /*none*/) const { return "None"; }
  std::string operator()(bool flag) const { return flag ? "True" : "False"; }
  std::string operator()(std::int64_t integer) const { return concat(integer); }
  std::string operator()(double real) const { return concat(real); }
  std::string operator()(const std::string& text) const { return concat('"', text, '"'); }
  std::string operator()(const OpaqueConstant& opaque) const { return concat('<', opaque.description, '>'); }
  std::string operator()(const TensorConstant& tensor) const {
    constexpr std::array kNames{"fp32", "fp16",  "bf16",  "fp64",  "bool", "uint8",
                                "int8", "int16", "int32", "int64", "other"};
    return concat(kNames.at(static_cast<std::size_t>(tensor.type)), (*this)(tensor.shape));
  }
  template <class Number>
  std::string operator()(const std::vector<Number>& numbers) const {
    return concat('[', join(numbers, ","), ']');
  }
};

// It numbers values in the order in which they appear, so that a dump does not show which passes have run.
class Printer {
 public:
  Printer(const Graph& graph, std::ostream& out) : graph_(graph), out_(out) {}

  void print_graph() {
    out_ << "graph(" << named(graph_.input_names, graph_.body.inputs) << ")\n";
    print_nodes(graph_.body, "  ");
    out_ << "  return " << named(graph_.output_names, graph_.body.outputs) << '\n';
  }

 private:
  void print_nodes(const Block& block, const std::string& indent) {
    for (const Node& node : block.nodes) {
      out_ << indent << definitions(node.outputs) << (node.outputs.empty() ? "" : " = ") << node.op->name
           << (node.op->overload.empty() ? "" : ".") << node.op->overload << '(' << operands(node.inputs) << ")\n";
      for (const Block& inner : node.blocks) {
        out_ << indent << "  block(" << definitions(inner.inputs) << ")\n";
        print_nodes(inner, indent + "    ");
        out_ << indent << "    yield" << (inner.outputs.empty() ? "" : " ") << operands(inner.outputs) << '\n';
      }
    }
  }

  static std::string text_of(const Type& type) {
    constexpr std::array kNames{"Tensor", "None",  "bool",     "number", "str", "Device",
                                "List",   "Tuple", "Optional", "Dict",   "Any"};
    std::vector<std::string> contained(type.contained.size());
    std::ranges::transform(type.contained, contained.begin(), text_of);
    const std::string name = kNames.at(static_cast<std::size_t>(type.kind));
    return contained.empty() ? name : concat(name, '[', join(contained, ","), ']');
  }

  std::string operand(ValueId value) {
    if (const std::optional<Constant>& constant = graph_.values.at(value).constant)
      return std::visit(TextOfConstant(), *constant);
    return concat('%', numbers_.try_emplace(value, numbers_.size()).first->second);
  }

  template <class Text>
  static std::string listed(std::size_t count, const Text& text) {
    std::vector<std::string> parts(count);
    for (std::size_t i = 0; i < count; ++i) parts[i] = text(i);
    return join(parts, ", ");
  }

  std::string operands(const std::vector<ValueId>& values) {
    return listed(values.size(), [&](std::size_t i) { return operand(values[i]); });
  }

  // Most values are tensors, so that type is left out.
  std::string definitions(const std::vector<ValueId>& values) {
    return listed(values.size(), [&](std::size_t i) {
      const Type& type = graph_.values.at(values[i]).type;
      return operand(values[i]) + (type.kind == Type::Kind::tensor ? "" : ": " + text_of(type));
    });
  }

  std::string named(const std::vector<std::string>& names, const std::vector<ValueId>& values) {
    return listed(values.size(), [&](std::size_t i) { return concat(names.at(i), '=', operand(values[i])); });
  }

  const Graph& graph_;
  std::ostream& out_;
  std::unordered_map<ValueId, std::size_t> numbers_;
};

}  // namespace

std::optional<std::size_t> Operator::index_of(std::string_view parameter) const {
  const auto found = std::ranges::find(parameters, parameter, &Parameter::name);
  if (found == parameters.end()) return std::nullopt;
  return static_cast<std::size_t>(found - parameters.begin());
}

OperatorPtr if_operator() {
  return std::make_shared<Operator>(Operator{.name = "prim::If", .aliases_everything = true});
}

OperatorPtr loop_operator() {
  return std::make_shared<Operator>(Operator{.name = "prim::Loop", .aliases_everything = true});
}

bool Node::is_one_of(std::initializer_list<std::string_view> names) const {
  return std::ranges::find(names, op->name) != names.end();
}

std::optional<ValueId> Node::input_named(std::string_view parameter) const {
  const std::optional<std::size_t> index = op->index_of(parameter);
  return index ? std::optional(inputs.at(*index)) : std::nullopt;
}

ValueId Graph::add_value(Type type) {
  values.push_back({std::move(type)});
  return static_cast<ValueId>(values.size()) - 1;
}

ValueId Graph::add_constant(Constant constant) {
  const ValueId value = add_value(std::visit(TypeOfConstant(), constant));
  values.back().constant = std::move(constant);
  return value;
}

ValueId Graph::add_input(std::string name, Type type) {
  input_names.push_back(std::move(name));
  return body.inputs.emplace_back(add_value(std::move(type)));
}

void Graph::add_output(std::string name, ValueId value) {
  output_names.push_back(std::move(name));
  body.outputs.push_back(value);
}

std::vector<Node*> all_nodes(Block& block) {
  std::vector<Node*> nodes;
  collect_nodes(block, nodes);
  return nodes;
}

std::vector<const Node*> all_nodes(const Block& block) {
  std::vector<const Node*> nodes;
  collect_nodes(block, nodes);
  return nodes;
}

Uses::Uses(const Graph& graph) : uses_(graph.values.size()), producers_(graph.values.size()) {
  add(graph.body);
}

void Uses::add(const Block& block) {
  for (const Node& node : block.nodes) {
    blocks_[&node] = &block;
    for (std::size_t i = 0; i < node.inputs.size(); ++i) uses_.at(node.inputs[i]).push_back({&node, i});
    for (const ValueId output : node.outputs) producers_.at(output) = &node;
    for (const Block& inner : node.blocks) add(inner);
  }
  for (std::size_t i = 0; i < block.outputs.size(); ++i) uses_.at(block.outputs[i]).push_back({nullptr, i});
}

std::ostream& operator<<(std::ostream& out, const Graph& graph) {
  Printer(graph, out).print_graph();
  return out;
}

}  // namespace gsttorch::ir
