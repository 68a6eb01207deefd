// What the compiler asks of the back ends. Lowering rules say only what an operator means, and every limit of a kernel
// is stated by the back end that has the kernel.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/compiler/network_graph.hpp"
#include "engine/compiler/view.hpp"

namespace gsttorch::plan {

class FallbackRunner;
struct FallbackProgram;

struct Support {
  std::string obstacle;  // Empty if the node is supported. Otherwise a clause for the log, such as "its stride is 3".

  explicit operator bool() const { return obstacle.empty(); }
};

class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::string_view name() const = 0;
  // The node's inputs are in `graph`. The node itself need not be, so that a pass can ask before it fuses two.
  virtual Support supports(const Graph& graph, const Node& node) const = 0;
};

// A back end that runs a plan's steps with kernels of our own. It has no state.
class KernelBackend : public Backend {
 public:
  // How it stores the values that a graph has as Type::f16.
  virtual Type activation_type() const = 0;
  // Its convolutions and poolings are fastest if each pixel starts at a multiple of this many values.
  virtual int channel_multiple() const = 0;
  // Whether they run only then.
  virtual bool needs_channel_multiple() const { return true; }
  // Whether it runs this convolution on the pictures as they arrive, three values to a pixel. If not, they are copied.
  virtual bool reads_packed_pictures(const Convolution& layer, const Shape& pictures) const = 0;
};

// The back end that can run every operator of a network graph, which is LibTorch. It supports the nodes
// FallbackSubgraph and Fetch, and it folds constants and infers shapes for the partitioner. One thread uses it at a
// time. Its methods throw what the operators do.
class FallbackBackend : public Backend {
 public:
  // Runs an operator on constants or on placeholders.
  virtual std::vector<ir::Constant> evaluate(const ir::Operator& op, std::span<const ir::Constant> inputs) = 0;
  // Placeholders for its results, from placeholders for its inputs. It gives none unless their shapes hold for
  // every picture, and None for a result that is not made of tensors.
  virtual std::vector<ir::Constant> infer_shapes(const ir::Node& node, std::span<const ir::Constant> inputs) = 0;
  // A tensor on the back end's device. If it is dense it holds zeros, and otherwise it can only be asked for its shape.
  virtual ir::Constant placeholder(const Shape& shape, ir::DataType type, bool dense) = 0;

  // The same tensor gives the same Weights each time, so that the plans of all batch sizes share them.
  virtual Weights weights_of(const ir::TensorConstant& tensor) = 0;
  // The first part along the first dimension, if all the others equal it.
  virtual std::optional<ir::TensorConstant> repeated_part(const ir::TensorConstant& tensor) const = 0;
  virtual double scalar_of(const ir::TensorConstant& tensor) const = 0;

  // The operators that the partitioner adds to fallback subgraphs. The first takes one input.
  virtual ir::OperatorPtr cast_to_fp32() const = 0;
  virtual ir::OperatorPtr pack_tensor_list() const = 0;
  virtual ir::OperatorPtr pack_tuple() const = 0;

  virtual std::shared_ptr<FallbackRunner> compile(FallbackProgram program) = 0;
};

}  // namespace gsttorch::plan
