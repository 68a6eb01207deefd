#include "engine/tasks/detect/builtin_selection.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "engine/backends/libtorch/backend.hpp"
#include "engine/core/error.hpp"
#include "engine/core/text.hpp"
#include "engine/tasks/detect/families.hpp"
#include "engine/tasks/detect/select.hpp"

namespace gsttorch {
namespace {

// Models that give each object once have up to this many rows, unless they rank them.
constexpr int kMaxQueries = 300;
constexpr int kMaxRankedRows = 1000;
constexpr const char* kExportWithoutThreshold =
    "Export it again without NMS or a threshold, as gst-torch-export-model does";

// Every row that scores above 0, best first.
std::vector<Candidate> scored_rows(const OutputMapping& mapping, const std::vector<PlainTensor>& outputs) {
  Outputs<Space::host> pointers;
  for (const PlainTensor& output : outputs) pointers.emplace_back(output.values.data());
  DetectionTables<Space::host> tables = mapping.bind(pointers);
  tables.format.suppress = false;
  const BoxLimits all{.threshold = 0, .max_detections = tables.format.candidates};
  return select_on_cpu(tables, 0, {all, std::vector<std::uint8_t>(tables.format.classes, 1)}).boxes;
}

bool is_same_row(const Candidate& a, const Candidate& b) {
  const float apart = std::abs(a.box.left - b.box.left) + std::abs(a.box.top - b.box.top) +
                      std::abs(a.box.right - b.box.right) + std::abs(a.box.bottom - b.box.bottom);
  return a.class_id == b.class_id && std::abs(a.score - b.score) < 1e-3F && apart < 0.5F;
}

// The sample image's rows at that inner threshold. Nothing if the model cannot run with it.
std::optional<std::vector<Candidate>> rows_at(const ProbeRun& run, const OutputMapping& mapping,
                                              InnerThreshold& threshold, float value) {
  threshold.lower_to(value);
  std::vector<PlainTensor> outputs;
  try {
    outputs = try_out(run.program, 0);
  } catch (const Error& error) {
    if (error.kind() == Error::Kind::device) throw;
  }
  threshold.restore();
  outputs.resize(mapping.outputs_used());
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i].shape != run.outputs[i].shape) return std::nullopt;
  }
  return scored_rows(mapping, outputs);
}

bool agree_above(float score, std::vector<Candidate> some, std::vector<Candidate> others) {
  const auto is_below = [&](const Candidate& row) { return row.score <= score; };
  std::erase_if(some, is_below);
  std::erase_if(others, is_below);
  return std::ranges::is_permutation(some, others, is_same_row);
}

// A confidence threshold, whatever its value, lets all boxes above it through unchanged.
bool acts_as_threshold(const ProbeRun& run, const OutputMapping& mapping, const GraphSelection& graph) {
  InnerThreshold& threshold = *graph.threshold;
  // NMS of every row would take long. That of rotated boxes is plain tensor code, which compares all pairs.
  const float lowest = graph.suppresses || mapping.format.is_rotated ? 1e-3F : -INFINITY;
  const std::optional<std::vector<Candidate>> all = rows_at(run, mapping, threshold, lowest);
  if (!all || !agree_above(threshold.own(), *all, scored_rows(mapping, run.outputs))) return false;
  const auto added = std::ranges::find_if(*all, [&](const Candidate& row) { return row.score <= threshold.own(); });
  if (added == all->end()) return true;
  const float between = std::max(lowest, 0.9F * added->score);
  const std::optional<std::vector<Candidate>> some = rows_at(run, mapping, threshold, between);
  return some && agree_above(between, *all, *some);
}

// Whether rows of corners, score and class are one for each cell or anchor, and so hold each object many times.
bool has_dense_rows(int rows, Size input, const DetectMetadata& metadata, const std::optional<GraphSelection>& graph) {
  if (rows <= kMaxQueries) return false;
  if (fills_grids(rows, input, 1) || fills_grids(rows, input, 3)) return true;
  if (metadata.from_our_exporter) return false;
  return graph ? !graph->ranks : rows > kMaxRankedRows;
}

BuiltinSelection decide_nms(Size input, const Layout& layout, const DetectMetadata& metadata,
                            const std::optional<GraphSelection>& graph, DetectionFormat& format) {
  format.max_iou = metadata.max_iou;
  format.suppress = format.suppress || metadata.max_iou < 1;
  if (format.scoring != Scoring::given) return {};
  const bool selects = metadata.selects_boxes || (graph && graph->suppresses);
  // These families have no NMS-free head, or have exports of both kinds.
  const bool may_need_nms =
      &layout == &kEndToEnd || &layout == &kYoloX || &layout == &kDamoYolo || &layout == &kMmDet || &layout == &kRtmDet;
  const bool in_doubt = may_need_nms && !selects && !format.suppress;
  const bool dense = in_doubt && has_dense_rows(format.candidates, input, metadata, graph);
  const bool nms_on_request = in_doubt && !dense && metadata.layouts.empty();
  format.suppress = format.suppress || dense || nms_on_request;
  return {.caps_boxes = !dense && (selects || !graph || graph->ranks),
          .most_per_class = graph ? graph->most_per_class : 0,
          .nms_on_request = nms_on_request};
}

// Empty rows are a sign of a threshold that could not be read. It lies below every score that it has let through.
void estimate_threshold(const ProbeRun& run, const OutputMapping& mapping, bool may_be_higher,
                        BuiltinSelection& builtin) {
  const std::vector<Candidate> rows = scored_rows(mapping, run.outputs);
  if (std::ssize(rows) == mapping.format.candidates) return;
  constexpr float kUsual = BoxLimits{}.threshold;
  if (!rows.empty() && rows.back().score <= kUsual) {
    builtin.min_threshold = std::ceil(100 * rows.back().score) / 100;
    return;
  }
  builtin.min_threshold = kUsual;
  if (!may_be_higher) return;
  builtin.warning = concat("The model drops boxes at a threshold of its own, which cannot be read. If that is above ",
                           kUsual, ", objects are missed. ", kExportWithoutThreshold, '.');
}

}  // namespace

BuiltinSelection find_builtin_selection(const ProbeRun& run, const Layout& layout, const DetectMetadata& metadata,
                                        OutputMapping& mapping) {
  const std::optional<GraphSelection> graph = graph_selection(run.program);
  BuiltinSelection builtin = decide_nms(run.input, layout, metadata, graph, mapping.format);
  // Only a scripted detector is known to be torchvision's own.
  const bool is_torchvision = &layout == &kTorchvision && std::ranges::count(metadata.layouts, layout.name) > 0;
  builtin.inner_threshold = graph ? graph->threshold : nullptr;
  if (graph && graph->threshold && (is_torchvision || acts_as_threshold(run, mapping, *graph))) {
    builtin.lowers_threshold = true;
    // A CUDA graph would keep the value that it was recorded with. Such a model costs the same at any threshold.
    if (!graph->waits) graph->threshold->lower_to(0);
  } else if (metadata.min_threshold) {
    builtin.min_threshold = *metadata.min_threshold;
  } else if (builtin.caps_boxes && !is_torchvision &&
             (!graph || (graph->compares && (graph->suppresses || metadata.selects_boxes)))) {
    estimate_threshold(run, mapping, !graph || graph->suppresses, builtin);
  }
  return builtin;
}

void BuiltinSelection::admit(float threshold) const {
  if (threshold < min_threshold) {
    throw Error(
        Error::Kind::bad_setting,
        concat("The model drops boxes at a threshold of its own, which cannot be lowered, so threshold=", threshold,
               " would miss objects. ", kExportWithoutThreshold, ", or set threshold=", min_threshold, " or more."));
  }
  if (lowers_threshold) inner_threshold->lower_to(threshold);
}

}  // namespace gsttorch
