// Detector families: how each wants its input, and where the numbers lie in its output.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "cuda/portable/boxes.hpp"
#include "engine/core/tensor.hpp"
#include "engine/core/view.hpp"

namespace gsttorch {

// Where a Table lies within one of the model's contiguous outputs.
struct TableLocation {
  int output = 0;
  std::ptrdiff_t offset = 0;
  std::ptrdiff_t image_stride = 0;
  std::ptrdiff_t row_stride = 0;
  std::ptrdiff_t column_stride = 0;
};

// Where a model's boxes and scores lie in its outputs, and what they mean.
struct OutputMapping {
  DetectionFormat format;
  TableLocation boxes;
  TableLocation scores;
  bool has_extras = false;  // Masks or keypoints, which are not read.

  // The number of outputs up to the last one that is read.
  int outputs_used() const { return std::max(boxes.output, scores.output) + 1; }

  template <Space S>
  DetectionTables<S> bind(const Outputs<S>& outputs) const {
    const auto table = [&](const TableLocation& place) {
      return Table<S>{outputs.at(place.output) + place.offset, place.image_stride, place.row_stride,
                      place.column_stride};
    };
    return {format, table(boxes), table(scores)};
  }
};

// A model's outputs for one sample image, and what its file says about them.
struct ProbeOutputs {
  std::span<const PlainTensor> outputs;
  Size input;
  int named_classes = 0;    // 0 if it names none.
  bool has_extras = false;  // Further columns follow the classes.
};

// The number of classes to assume if a model gives class ids, and nothing says how many there are.
inline constexpr int kAssumedClasses = 4096;

struct LayoutMatch {
  enum class Fit : std::uint8_t {
    possible,   // It is used only if the user asks for it.
    plausible,  // An error message suggests it.
    typical,    // No other family gives such outputs, so it is chosen for a file without metadata.
  };
  OutputMapping mapping;
  Fit fit = Fit::plausible;
};

struct Layout {
  std::string_view name;
  Preprocessing preprocessing;
  // Nothing if this family cannot give such outputs. The first output is [1, rows, columns], and not empty.
  std::optional<LayoutMatch> (*read)(const ProbeOutputs& probe);
};

inline constexpr const char* kGetADetector =
    "Export a detector, as in: yolo export model=yolo11n.pt format=torchscript";

// Throws Error for an unknown name.
const Layout& layout_named(std::string_view name);
std::vector<std::string_view> layout_names();

// Chooses the first of `names` that fits or, if there are no names, the layout of which the outputs are typical.
// Throws Error.
std::pair<const Layout*, OutputMapping> match_layout(std::span<const std::string> names, const ProbeOutputs& probe);

}  // namespace gsttorch
