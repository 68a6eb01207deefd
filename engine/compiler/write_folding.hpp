// Lets constant folding go through tensors that are changed in place, such as the anchors that a traced model builds on
// every run. It assumes that they can be folded. If that proves wrong for one, the network is lowered again.
#pragma once

#include "engine/compiler/aliases.hpp"

namespace gsttorch::ir {

class WriteFolding {
 public:
  explicit WriteFolding(const Graph& graph);

  bool is_written(ValueId value) const { return written_.contains(value); }
  bool touches(const Node& node) const;
  // Whether the node may run now, given that its inputs are constants.
  bool may_fold(const Node& node) const;
  // Whether the node only reads such a value, and that stays the same from run to run if it has been folded.
  bool is_settled(const Node& node, ValueId value) const;

  // Notes that a node which has not been folded uses a value that has.
  void note_use(const Node& node, ValueId value);
  // Ends a lowering, and says whether what it assumed has held.
  bool finish();

 private:
  bool only_reads(const Node& node) const;

  ValueSet written_;
  ValueEdges sharing_;
  ValueSet changing_;  // They are written on every run.
  ValueSet in_use_;    // This lowering has kept their present values for the runs.
  bool has_held_ = true;
};

}  // namespace gsttorch::ir
