// Runs a network graph on LibTorch's operators, one after another.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "engine/backends/libtorch/boxed.hpp"

namespace gsttorch {

// It does nothing but call the kernels, on the calling thread and in its current stream, so a CUDA graph can record
// whatever they allow. Each value is freed at its last use. Threads may run it at once, unless the graph keeps state.
class Interpreter {
 public:
  // It keeps the graph's operators and constants, and not the graph.
  explicit Interpreter(const ir::Graph& graph);

  // Takes the graph's inputs and gives its outputs. It throws std::runtime_error, whose text names the operator that
  // failed and ends with the cause, as cause_of() expects.
  Stack run(Stack inputs) const;

 private:
  struct Operand {
    enum class Access : std::uint8_t { constant, copy, move };

    Access access = Access::copy;
    int index = 0;  // Of a constant or a register.
  };

  static constexpr int kUnused = -1;  // In place of a register, for a value that nothing reads.

  // A run reads the instructions and their operands in order, so each kind lies in one array, and what is rarely read
  // lies apart.
  struct Instruction {
    const ir::Kernel* kernel = nullptr;  // Null for a branch or a loop.
    std::uint32_t inputs = 0;            // How many of `operands` it takes.
    std::uint32_t outputs = 0;           // How many of `results` it takes.
  };

  struct Details;
  struct Code {
    std::vector<int> inputs;
    std::vector<Instruction> instructions;
    std::vector<Operand> operands;
    std::vector<int> results;
    std::vector<Details> details;  // One for each instruction.
    std::vector<Operand> outputs;
  };

  struct Details {
    ir::OperatorPtr op;
    std::function<std::string()> origin;
    std::vector<Code> blocks;    // Two for a branch, and one for a loop.
    std::vector<int> last_read;  // The registers that its blocks are the last to read.
  };

  class Compiler;
  class Frame;

  Stack constants_;
  int registers_ = 0;
  Code code_;
};

}  // namespace gsttorch
