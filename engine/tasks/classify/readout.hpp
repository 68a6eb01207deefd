// Works out which of a model's outputs holds its answer, and what kind of answer that is.
#pragma once

#include <cstdint>
#include <optional>

#include "cuda/portable/row_peak.hpp"
#include "engine/core/error.hpp"
#include "engine/tasks/task.hpp"

namespace gsttorch {

struct Readout {
  enum class Scores : std::uint8_t { logits, softmax, sigmoid };

  OutputKind kind = OutputKind::label;
  int output = 0;  // In the task's order.
  ScoreRows layout;
  Scores scores = Scores::logits;
  bool is_multi_label = false;    // The file says so.
  bool may_be_embedding = false;  // Only a list of labels would show that these are logits.

  // A single score says whether the second of two classes is meant.
  int classes() const { return kind == OutputKind::label && layout.classes == 1 ? 2 : layout.classes; }
};

// The model has run, and is not what the element needs. Another input size would not change that.
class UnsuitableModel : public Error {
 public:
  explicit UnsuitableModel(const std::string& message) : Error(Kind::bad_file, message) {}
};

// What the file says that it gives. Nothing if it does not say.
std::optional<OutputKind> stated_output(const Description& description);

// Throws UnsuitableModel.
Readout find_readout(const TaskRequest& request, const ProbeRun& run);

}  // namespace gsttorch
