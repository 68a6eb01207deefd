// Builds small network graphs from the dispatcher's operators, and runs them.
#pragma once

#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "engine/backends/libtorch/operators.hpp"
#include "engine/compiler/editing.hpp"
#include "engine/compiler/view.hpp"
#include "engine/core/text.hpp"

namespace gsttorch::test {

struct Val {
  ir::ValueId id = 0;
};

class NetworkSketch {
 public:
  using Operand = std::variant<Val, ir::Constant>;

  // `name` is as in "add.Tensor".
  Val operator()(const std::string& name, const std::vector<Operand>& operands) {
    const std::vector<std::string> parts = split(name + '.', '.');
    return call(operator_named("aten::" + parts[0], parts[1]), operands);
  }

  Val call(ir::OperatorPtr op, const std::vector<Operand>& operands, ir::Type type = {}) {
    return {ir::Builder(graph, *nodes_).call(std::move(op), ids(operands), std::move(type))};
  }

  // A 2-D convolution that keeps the size, with weights that are the same each time.
  Val convolve(Val from, std::int64_t inputs, std::int64_t outputs, std::int64_t size = 3) {
    return (*this)("conv2d", {from, waves({outputs, inputs, size, size}), waves({outputs}), Shape{1, 1},
                              Shape{size / 2, size / 2}});
  }

  // `fill` adds the block's nodes and gives its outputs.
  template <class Fill>
  ir::Block block(std::vector<ir::ValueId> inputs, const Fill& fill) {
    ir::Block inner{std::move(inputs)};
    std::vector<ir::Node>* const outer = std::exchange(nodes_, &inner.nodes);
    inner.outputs = ids(fill());
    nodes_ = outer;
    return inner;
  }

  Val control(ir::OperatorPtr op, const std::vector<Operand>& operands, std::vector<ir::Block> blocks) {
    const Val result = call(std::move(op), operands);
    nodes_->back().blocks = std::move(blocks);
    return result;
  }

  ir::Graph& returning(Val output) {
    graph.add_output("out", output.id);
    return graph;
  }

  // A tensor of values between -0.25 and 0.25.
  static ir::Constant waves(const Shape& shape) {
    NetworkSketch net;
    const Val angles = net("arange", {static_cast<double>(plan::count_of(shape))});
    const Val values = net("mul.Scalar", {net("sin", {net("reshape", {angles, shape})}), 0.25});
    return run_graph(net.returning(values), std::vector<ir::Constant>(1)).at(0);
  }

  ir::Graph graph;
  Val input{graph.add_input("x")};

 private:
  std::vector<ir::ValueId> ids(const std::vector<Operand>& operands) {
    std::vector<ir::ValueId> all;
    all.reserve(operands.size());
    for (const Operand& operand : operands) {
      const auto* value = std::get_if<Val>(&operand);
      all.push_back(value != nullptr ? value->id : graph.add_constant(std::get<ir::Constant>(operand)));
    }
    return all;
  }

  std::vector<ir::Node>* nodes_ = &graph.body.nodes;
};

inline ir::Constant integer(std::int64_t value) {
  return value;
}

inline std::vector<float> floats_in(const ir::Constant& tensor) {
  return values_of(std::get<ir::TensorConstant>(tensor)).values;
}

inline std::vector<float> run_on(const ir::Graph& graph, const ir::Constant& input) {
  return floats_in(run_graph(graph, {&input, 1}).at(0));
}

inline std::vector<std::string> operators_of(const ir::Graph& graph) {
  std::vector<std::string> names;
  for (const ir::Node* node : ir::all_nodes(graph.body)) names.push_back(node->op->name);
  return names;
}

}  // namespace gsttorch::test
