#include "engine/backends/libtorch/interpreter.hpp"

#include <c10/core/InferenceMode.h>

#include <algorithm>
#include <ranges>
#include <span>
#include <stdexcept>
#include <utility>

#include "engine/core/text.hpp"

namespace gsttorch {

// It goes through each block backwards, so the first read of a value that it meets is the last at run time. Only the
// block that defines a value frees it, since an inner block may run many times, or not at all.
class Interpreter::Compiler {
 public:
  Compiler(const ir::Graph& graph, Interpreter& target)
      : graph_(graph), target_(target), indices_(graph.values.size(), kUnused), owners_(graph.values.size()) {}

  Code compile(const ir::Block& block) {
    for (const ir::ValueId input : block.inputs) owners_.at(input) = &block;
    for (const ir::Node& node : block.nodes) {
      for (const ir::ValueId output : node.outputs) owners_.at(output) = &block;
    }
    Code code;
    add_operands(block.outputs, block, code.outputs);
    for (const ir::Node& node : block.nodes | std::views::reverse) add_instruction(node, block, code);
    add_results(block.inputs, code.inputs);
    const auto reverse_all = [](auto&... arrays) { (std::ranges::reverse(arrays), ...); };
    reverse_all(code.inputs, code.instructions, code.operands, code.results, code.details, code.outputs);
    return code;
  }

 private:
  void add_instruction(const ir::Node& node, const ir::Block& block, Code& code) {
    if (!node.op->kernel && node.blocks.size() != (node.is("prim::If") ? 2U : 1U))
      throw std::invalid_argument(concat("The operator ", node.op->name, " has no kernel"));
    code.instructions.push_back({node.op->kernel.get(), static_cast<std::uint32_t>(node.inputs.size()),
                                 static_cast<std::uint32_t>(node.outputs.size())});
    add_results(node.outputs, code.results);
    Details& details = code.details.emplace_back(Details{node.op, node.origin});
    const std::size_t known = in_registers_.size();
    for (const ir::Block& inner : node.blocks) details.blocks.push_back(compile(inner));
    for (const ir::ValueId value : std::span(in_registers_).subspan(known)) {
      if (owners_[value] == &block) details.last_read.push_back(indices_[value]);
    }
    add_operands(node.inputs, block, code.operands);
  }

  void add_operands(const std::vector<ir::ValueId>& values, const ir::Block& block, std::vector<Operand>& operands) {
    for (const ir::ValueId value : values | std::views::reverse) operands.push_back(operand(value, block));
  }

  // Before its definition, a value's register is free for others.
  void add_results(const std::vector<ir::ValueId>& values, std::vector<int>& registers) {
    for (const ir::ValueId value : values | std::views::reverse) {
      registers.push_back(indices_.at(value));
      if (registers.back() != kUnused) free_registers_.push_back(registers.back());
    }
  }

  Operand operand(ir::ValueId value, const ir::Block& block) {
    int& index = indices_.at(value);
    const bool is_last_read = index == kUnused;
    if (const std::optional<ir::Constant>& constant = graph_.values[value].constant) {
      if (is_last_read) {
        index = static_cast<int>(target_.constants_.size());
        target_.constants_.push_back(boxed(*constant));
      }
      return {Operand::Access::constant, index};
    }
    if (owners_[value] == nullptr) throw std::invalid_argument("The graph reads a value that nothing defines");
    if (!is_last_read) return {Operand::Access::copy, index};
    // A value from an outer block must outlast the rest of a loop's body, where the free registers are in use.
    const bool is_local = owners_[value] == &block;
    if (is_local && !free_registers_.empty()) {
      index = free_registers_.back();
      free_registers_.pop_back();
    } else {
      index = target_.registers_++;
    }
    in_registers_.push_back(value);
    return {is_local ? Operand::Access::move : Operand::Access::copy, index};
  }

  const ir::Graph& graph_;
  Interpreter& target_;
  std::vector<int> indices_;               // Each value's register or constant, once a read of it has been met.
  std::vector<const ir::Block*> owners_;   // The block that defines each value.
  std::vector<ir::ValueId> in_registers_;  // In the order in which they were given one.
  std::vector<int> free_registers_;
};

// The state of one run. Its stack is empty between instructions.
class Interpreter::Frame {
 public:
  Frame(const Interpreter& owner, Stack inputs)
      : constants_(owner.constants_), registers_(owner.registers_), stack_(std::move(inputs)) {}

  // Replaces the block's inputs on the stack with its outputs.
  void run(const Code& code) {
    store(code.inputs);
    const Operand* operands = code.operands.data();
    const int* results = code.results.data();
    for (std::size_t i = 0; i < code.instructions.size(); ++i) {
      const auto [kernel, inputs, outputs] = code.instructions[i];
      load({std::exchange(operands, operands + inputs), inputs});
      current_ = &code.details[i];
      if (kernel != nullptr) {
        kernel->run(stack_);
      } else {
        run_blocks(code.details[i]);
      }
      store({std::exchange(results, results + outputs), outputs});
    }
    load(code.outputs);
  }

  Stack outputs() && { return std::move(stack_); }

  // For a catch block.
  std::runtime_error failure(const char* cause) const {
    if (current_ == nullptr) return std::runtime_error(cause);
    const std::string origin = current_->origin ? current_->origin() : "";
    return std::runtime_error(
        concat("The operator ", current_->op->name, " failed.\n", origin, "\nRuntimeError: ", cause));
  }

 private:
  void run_blocks(const Details& details) {
    const c10::IValue first = std::move(stack_.at(0));
    stack_.erase(stack_.begin());
    if (details.blocks.size() == 2) {
      run(details.blocks[first.toBool() ? 0 : 1]);
    } else {
      // The condition that the block gives takes the place of the iteration's number that it is given.
      for (std::int64_t i = 0; i < first.toInt() && stack_.at(0).toBool(); ++i) {
        stack_[0] = i;
        run(details.blocks[0]);
      }
      stack_.erase(stack_.begin());
    }
    for (const int index : details.last_read) registers_[index] = c10::IValue();
  }

  void load(std::span<const Operand> operands) {
    for (const auto [access, index] : operands) {
      if (access == Operand::Access::move) {
        stack_.push_back(std::move(registers_[index]));
      } else {
        stack_.push_back(access == Operand::Access::constant ? constants_[index] : registers_[index]);
      }
    }
  }

  void store(std::span<const int> indices) {
    if (stack_.size() != indices.size())
      throw std::runtime_error(concat("Expected ", indices.size(), " values but found ", stack_.size()));
    for (std::size_t i = 0; i < indices.size(); ++i) {
      if (indices[i] != kUnused) registers_[indices[i]] = std::move(stack_[i]);
    }
    stack_.clear();
  }

  const Stack& constants_;
  Stack registers_;
  Stack stack_;
  const Details* current_ = nullptr;
};

Interpreter::Interpreter(const ir::Graph& graph) : code_(Compiler(graph, *this).compile(graph.body)) {}

Stack Interpreter::run(Stack inputs) const {
  Frame frame(*this, std::move(inputs));
  try {
    frame.run(code_);
  } catch (const c10::Error& problem) {
    throw frame.failure(problem.what_without_backtrace());
  } catch (const std::exception& problem) {
    throw frame.failure(problem.what());
  }
  return std::move(frame).outputs();
}

std::vector<ir::Constant> run_graph(const ir::Graph& graph, std::span<const ir::Constant> inputs) {
  const c10::InferenceMode no_autograd;
  return as_constants(Interpreter(graph).run(boxed_all(inputs)));
}

}  // namespace gsttorch
