#include "engine/backends/libtorch/interpreter.hpp"

#include <c10/core/InferenceMode.h>

#include <algorithm>
#include <ranges>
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
    Code code{.outputs = operands(block.outputs, block)};
    for (const ir::Node& node : block.nodes | std::views::reverse) code.instructions.push_back(compile(node, block));
    std::ranges::reverse(code.instructions);
    code.inputs = registers(block.inputs);
    return code;
  }

 private:
  Instruction compile(const ir::Node& node, const ir::Block& block) {
    if (!node.op->kernel && node.blocks.size() != (node.is("prim::If") ? 2U : 1U))
      throw std::invalid_argument(concat("The operator ", node.op->name, " has no kernel"));
    Instruction instruction{.op = node.op, .outputs = registers(node.outputs), .origin = node.origin};
    const std::size_t known = in_registers_.size();
    for (const ir::Block& inner : node.blocks) instruction.blocks.push_back(compile(inner));
    for (const ir::ValueId value : in_registers_ | std::views::drop(known)) {
      if (owners_[value] == &block) instruction.last_read.push_back(indices_[value]);
    }
    instruction.inputs = operands(node.inputs, block);
    return instruction;
  }

  std::vector<Operand> operands(const std::vector<ir::ValueId>& values, const ir::Block& block) {
    std::vector<Operand> all(values.size());
    for (std::size_t i = values.size(); i-- > 0;) all[i] = operand(values[i], block);
    return all;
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
    if (is_last_read) {
      index = target_.registers_++;
      in_registers_.push_back(value);
    }
    return {is_last_read && owners_[value] == &block ? Operand::Access::move : Operand::Access::copy, index};
  }

  std::vector<int> registers(const std::vector<ir::ValueId>& values) const {
    std::vector<int> all(values.size());
    std::ranges::transform(values, all.begin(), [&](ir::ValueId value) { return indices_.at(value); });
    return all;
  }

  const ir::Graph& graph_;
  Interpreter& target_;
  std::vector<int> indices_;               // Each value's register or constant, once a read of it has been met.
  std::vector<const ir::Block*> owners_;   // The block that defines each value.
  std::vector<ir::ValueId> in_registers_;  // In the order in which they were given one.
};

// The state of one run. Its stack is empty between instructions.
class Interpreter::Frame {
 public:
  Frame(const Interpreter& owner, Stack inputs)
      : constants_(owner.constants_), registers_(owner.registers_), stack_(std::move(inputs)) {}

  // Replaces the block's inputs on the stack with its outputs.
  void run(const Code& code) {
    store(code.inputs);
    for (const Instruction& instruction : code.instructions) {
      load(instruction.inputs);
      current_ = &instruction;
      if (instruction.op->kernel) {
        instruction.op->kernel->run(stack_);
      } else {
        run_blocks(instruction);
      }
      store(instruction.outputs);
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
  void run_blocks(const Instruction& instruction) {
    const c10::IValue first = std::move(stack_.at(0));
    stack_.erase(stack_.begin());
    if (instruction.blocks.size() == 2) {
      run(instruction.blocks[first.toBool() ? 0 : 1]);
    } else {
      // The condition that the block gives takes the place of the iteration's number that it is given.
      for (std::int64_t i = 0; i < first.toInt() && stack_.at(0).toBool(); ++i) {
        stack_[0] = i;
        run(instruction.blocks[0]);
      }
      stack_.erase(stack_.begin());
    }
    for (const int index : instruction.last_read) registers_[index] = c10::IValue();
  }

  void load(const std::vector<Operand>& operands) {
    for (const auto [access, index] : operands) {
      if (access == Operand::Access::move) {
        stack_.push_back(std::move(registers_[index]));
      } else {
        stack_.push_back(access == Operand::Access::constant ? constants_[index] : registers_[index]);
      }
    }
  }

  void store(const std::vector<int>& indices) {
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
  const Instruction* current_ = nullptr;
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
