// Detector families: how each wants its input, and where the numbers lie in its output.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cuda/portable/boxes.hpp"
#include "engine/core/tensor.hpp"
#include "engine/core/view.hpp"

namespace gsttorch {

// A Table before there is data: a place within one of the model's contiguous outputs.
struct TablePlan {
  int output = 0;
  std::ptrdiff_t offset = 0;
  std::ptrdiff_t image_stride = 0;
  std::ptrdiff_t row_stride = 0;
  std::ptrdiff_t column_stride = 0;
};

struct HeadPlan {
  HeadRules rules;
  TablePlan boxes;
  TablePlan scores;
  bool has_extras = false;  // Masks or keypoints, which are not read.

  // The outputs from the first to the last that is read. Any after those are left alone.
  int outputs_used() const { return std::max(boxes.output, scores.output) + 1; }

  template <Space S>
  Head<S> bind(const Outputs<S>& outputs) const {
    const auto table = [&](const TablePlan& plan) {
      return Table<S>{outputs.at(plan.output) + plan.offset, plan.image_stride, plan.row_stride, plan.column_stride};
    };
    return {rules, table(boxes), table(scores)};
  }
};

// What a model gave for one picture, and what its file says of that.
struct Evidence {
  std::span<const PlainTensor> outputs;
  Size input;
  int named_classes = 0;    // 0 if it names none.
  bool has_extras = false;  // Further columns follow the classes.
};

// The classes allowed for where a model gives ids, and nothing tells how many there are.
inline constexpr int kOpenClasses = 4096;

struct Reading {
  enum class Fit : std::uint8_t {
    possible,   // Only if it is asked for.
    plausible,  // Worth suggesting.
    typical,    // Of this family and no other, so a file with no metadata is taken for one.
  };
  HeadPlan plan;
  Fit fit = Fit::plausible;
};

struct Layout {
  std::string_view name;
  Preprocessing preprocessing;
  // How this family would read the outputs, if it can have them. The first is [1, rows, columns], and not empty.
  std::optional<Reading> (*read)(const Evidence& evidence);
};

inline constexpr const char* kGetADetector =
    "Export a detector, as in: yolo export model=yolo11n.pt format=torchscript";

// Throws Error for an unknown name.
const Layout& layout_named(std::string_view name);
std::vector<std::string_view> layout_names();

// Settles on the first of `names` that fits or, if there are none, on the layout of which the outputs are typical.
// Throws Error.
std::pair<const Layout*, HeadPlan> settle_layout(std::span<const std::string> names, const Evidence& evidence);

}  // namespace gsttorch
