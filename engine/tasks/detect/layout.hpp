// Detector families: how each wants its input, and where the numbers lie in its output.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "cuda/portable/boxes.hpp"
#include "cuda/portable/extras.hpp"
#include "engine/backends/libtorch/graph_traits.hpp"
#include "engine/core/tensor.hpp"
#include "engine/core/view.hpp"
#include "engine/model/named_output.hpp"
#include "engine/tasks/detect/metadata.hpp"
#include "engine/tracing/trace.hpp"

namespace gsttorch {

// Where a Table lies within one of the model's contiguous outputs.
struct TableLocation {
  int output = 0;
  std::ptrdiff_t offset = 0;
  std::ptrdiff_t image_stride = 0;
  std::ptrdiff_t row_stride = 0;
  std::ptrdiff_t column_stride = 0;

  template <Space S>
  Table<S> bind(const Outputs<S>& outputs) const {
    return {outputs.at(output) + offset, image_stride, row_stride, column_stride};
  }
};

// How a family's own code takes masks and keypoints back to the picture. Doing the same gives the same results.
enum class ExtrasRounding : std::uint8_t {
  none,
  // It cuts the letterbox's borders off a mask in whole cells, and stretches the rest over the picture. For keypoints
  // it does not round the borders at all, and it moves those outside the picture to its edge.
  ultralytics,
  torchvision,  // It stretches a box's grid over whole pixels.
};

// Where a model's masks and keypoints lie. The keypoints are in the units of the boxes.
struct ExtrasMapping {
  ExtrasFormat format;
  TableLocation keypoints;
  TableLocation masks;
  TableLocation prototypes;
  Size input;
  ExtrasRounding rounding = ExtrasRounding::none;
};

// Where a model's results lie in its outputs, and what they mean. A table that the model lacks lies in output 0.
struct OutputMapping {
  DetectionFormat format;
  TableLocation boxes;
  TableLocation scores;
  TableLocation angles;
  ExtrasMapping extras;
  bool has_unread_values = false;  // The rows have further columns, whose meaning is not known.

  int rows() const { return format.candidates / format.candidates_per_row(); }
  bool reads(int output) const { return std::ranges::count(outputs_read(), output) > 0; }
  // The number of outputs up to the last one that is read.
  int outputs_used() const { return std::ranges::max(outputs_read()) + 1; }

  template <Space S>
  DetectionTables<S> bind(const Outputs<S>& outputs) const {
    return {format, boxes.bind(outputs), scores.bind(outputs), angles.bind(outputs)};
  }

  template <Space S>
  ExtrasTables<S> bind_extras(const Outputs<S>& outputs) const {
    return {extras.format, format.candidates_per_row(), extras.keypoints.bind(outputs), extras.masks.bind(outputs),
            extras.prototypes.bind(outputs)};
  }

  std::array<int, 6> outputs_read() const {
    return {boxes.output,        scores.output,           angles.output, extras.keypoints.output,
            extras.masks.output, extras.prototypes.output};
  }
};

// A model's outputs for one sample image, and what its file says about them.
struct ProbeOutputs {
  std::span<const PlainTensor> outputs;  // Those of three dimensions first, as an OutputMapping numbers them.
  Size input;
  int named_classes = 0;  // 0 if it names none.
  StatedExtras stated;
  std::span<const NamedOutput> in_file_order;  // The same outputs, as a head takes them.
  std::span<const std::string> input_names;    // Empty unless the file is ONNX or a torch.export archive.
  std::string_view decoder;                    // The path of the user's decoder, if the outputs come from one.
  GraphTraits traits;

  bool from_decoder() const { return !decoder.empty(); }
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

// Nothing if the family cannot give such outputs. The first output is [1, rows, columns], and not empty.
using LayoutReader = std::optional<LayoutMatch> (*)(const ProbeOutputs& probe);

// How to turn outputs that the selection cannot read into tables that it can.
struct HeadMatch {
  // Takes one picture's outputs in the file's order, with none for any whose first dimension is not 1. It must own what
  // it uses. Each of its results has that first dimension too.
  tracing::Function function;
  LayoutReader read = nullptr;  // For those results.
  LayoutMatch::Fit fit = LayoutMatch::Fit::plausible;
  std::optional<Preprocessing> preprocessing;  // Set if the outputs show a variant with other than the layout's.
};

// It has `read`, `find_head` or both. A head that fits is preferred.
struct Layout {
  std::string_view name;
  Preprocessing preprocessing;
  LayoutReader read = nullptr;
  // Nothing if the family cannot give such outputs, which may have any shapes.
  std::optional<HeadMatch> (*find_head)(const ProbeOutputs& probe) = nullptr;
  std::string_view label;                           // The name of its one class, if it always finds the same thing.
  float iou_threshold = BoxLimits{}.iou_threshold;  // It replaces the default.
};

inline constexpr const char* kGetADetector = "Export a detector, as in: yolo export model=yolo11n.pt format=onnx";

// Throws Error for an unknown name.
const Layout& layout_named(std::string_view name);
std::vector<std::string_view> layout_names();

// These two choose the first of `names` that fits or, if there are no names, the layout of which the outputs are
// typical. The first gives nothing unless that layout needs a head for them. The second is for outputs that need none.
// They throw Error.
std::optional<std::pair<const Layout*, HeadMatch>> match_head(std::span<const std::string> names,
                                                              const ProbeOutputs& probe);
std::pair<const Layout*, OutputMapping> match_layout(std::span<const std::string> names, const ProbeOutputs& probe);

// Reads the results of a layout's head. Throws Error.
OutputMapping read_head_results(const Layout& layout, LayoutReader read, const ProbeOutputs& results);

}  // namespace gsttorch
