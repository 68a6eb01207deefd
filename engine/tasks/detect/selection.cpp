#include "engine/tasks/detect/selection.hpp"

#include <algorithm>
#include <cmath>

#include "engine/core/text.hpp"
#include "engine/tasks/detect/families.hpp"
#include "engine/tasks/detect/select.hpp"

namespace gsttorch {
namespace {

// Models that give each object once have up to this many rows, unless they rank them.
constexpr int kMostQueries = 300;
constexpr int kMostRankedRows = 1000;
constexpr const char* kExportWithoutThreshold =
    "Export it again without NMS or a threshold, as gst-torch-export-model does";

// Every row that scores above 0, best first.
std::vector<Candidate> scored_rows(const Model& model, const std::vector<PlainTensor>& outputs) {
  Outputs<Space::host> pointers;
  for (const PlainTensor& output : outputs) pointers.emplace_back(output.values.data());
  Head<Space::host> head = model.head.bind(pointers);
  head.rules.suppress = false;
  const Limits all{.threshold = 0, .max_detections = head.rules.candidates};
  return select_on_cpu(head, 0, {all, std::vector<std::uint8_t>(head.rules.classes, 1)}).boxes;
}

bool is_same_row(const Candidate& a, const Candidate& b) {
  const float apart =
      std::abs(a.left - b.left) + std::abs(a.top - b.top) + std::abs(a.right - b.right) + std::abs(a.bottom - b.bottom);
  return a.class_id == b.class_id && std::abs(a.score - b.score) < 1e-3F && apart < 0.5F;
}

// The trial picture's rows at that inner threshold. Nothing if the model cannot run so.
std::optional<std::vector<Candidate>> rows_at(const Model& model, InnerThreshold& threshold, float value) {
  threshold.lower_to(value);
  std::vector<PlainTensor> outputs;
  try {
    outputs = try_out(*model.program, 0);
  } catch (const Error& error) {
    if (error.kind() == Error::Kind::device) throw;
  }
  threshold.restore();
  outputs.resize(model.output_shapes.size());
  if (!std::ranges::equal(outputs, model.output_shapes, {}, &PlainTensor::shape)) return std::nullopt;
  return scored_rows(model, outputs);
}

bool agree_above(float score, std::vector<Candidate> some, std::vector<Candidate> others) {
  const auto is_below = [&](const Candidate& row) { return row.score <= score; };
  std::erase_if(some, is_below);
  std::erase_if(others, is_below);
  return std::ranges::is_permutation(some, others, is_same_row);
}

// At any value, a confidence threshold lets all boxes above it through, as they are.
bool acts_as_threshold(const Model& model, const GraphSelection& graph, const std::vector<PlainTensor>& outputs) {
  InnerThreshold& threshold = *graph.threshold;
  const float lowest = graph.suppresses ? 1e-3F : -INFINITY;  // NMS of every row would take long.
  const std::optional<std::vector<Candidate>> all = rows_at(model, threshold, lowest);
  if (!all || !agree_above(threshold.own(), *all, scored_rows(model, outputs))) return false;
  const auto added = std::ranges::find_if(*all, [&](const Candidate& row) { return row.score <= threshold.own(); });
  if (added == all->end()) return true;
  const float between = std::max(lowest, 0.9F * added->score);
  const std::optional<std::vector<Candidate>> some = rows_at(model, threshold, between);
  return some && agree_above(between, *all, *some);
}

// Whether rows of corners, score and class are one for each cell or anchor, and so hold each object many times.
bool is_dense(const Model& model, const Description& description, const std::optional<GraphSelection>& graph) {
  const int rows = model.head.rules.candidates;
  if (rows <= kMostQueries) return false;
  if (fills_grids(rows, model.input, 1) || fills_grids(rows, model.input, 3)) return true;
  if (description.is_ours) return false;
  return graph ? !graph->ranks : rows > kMostRankedRows;
}

void settle_suppression(Model& model, const Description& description, const std::optional<GraphSelection>& graph) {
  HeadRules& rules = model.head.rules;
  rules.most_iou = description.most_iou;
  rules.suppress = rules.suppress || description.most_iou < 1;
  if (rules.scoring != Scoring::given) return;
  const bool selects = description.selects_boxes || (graph && graph->suppresses);
  const bool in_doubt = model.layout == kEndToEnd.name && !selects && !rules.suppress;
  const bool dense = in_doubt && is_dense(model, description, graph);
  model.suppresses_on_request = in_doubt && !dense && description.layouts.empty();
  rules.suppress = rules.suppress || dense || model.suppresses_on_request;
  model.caps_boxes = !dense && (selects || !graph || graph->ranks);
}

// Empty rows betray a threshold that could not be read. It lies below every score that it has let through.
void suspect_threshold(Model& model, const std::vector<PlainTensor>& outputs, bool may_be_higher) {
  const std::vector<Candidate> rows = scored_rows(model, outputs);
  if (std::ssize(rows) == model.head.rules.candidates) return;
  constexpr float kUsual = Limits{}.threshold;
  if (!rows.empty() && rows.back().score <= kUsual) {
    model.least_threshold = std::ceil(100 * rows.back().score) / 100;
    return;
  }
  model.least_threshold = kUsual;
  if (!may_be_higher) return;
  model.warnings.push_back(
      concat("The model drops boxes at a threshold of its own, which cannot be read. If that is above ", kUsual,
             ", objects are missed. ", kExportWithoutThreshold, '.'));
}

}  // namespace

void settle_selection(Model& model, const Description& description, const std::vector<PlainTensor>& outputs) {
  const std::optional<GraphSelection> graph = graph_selection(*model.program);
  settle_suppression(model, description, graph);
  const std::shared_ptr<InnerThreshold> found = graph ? graph->threshold : nullptr;
  // A plan's copy of the graph outlives the program, and reads it too.
  model.inner_threshold = found;
  if (graph && found && (model.layout == kTorchvision.name || acts_as_threshold(model, *graph, outputs))) {
    model.lowers_threshold = true;
    // A CUDA graph would keep the value that it was recorded with. Such a model costs the same at any threshold.
    if (!graph->waits) found->lower_to(0);
  } else if (description.least_threshold) {
    model.least_threshold = *description.least_threshold;
  } else if (model.caps_boxes && model.layout != kTorchvision.name &&
             (!graph || (graph->compares && (graph->suppresses || description.selects_boxes)))) {
    suspect_threshold(model, outputs, !graph || graph->suppresses);
  }
}

Limits apply_limits(const Model& model, Limits limits) {
  if (limits.threshold < model.least_threshold) {
    throw Error(Error::Kind::bad_setting,
                concat("The model drops boxes at a threshold of its own, which cannot be lowered, so threshold=",
                       limits.threshold, " would miss objects. ", kExportWithoutThreshold,
                       ", or set threshold=", model.least_threshold, " or more."));
  }
  if (model.lowers_threshold) model.inner_threshold->lower_to(limits.threshold);
  if (model.suppresses_on_request && limits.iou_threshold == Limits{}.iou_threshold) limits.iou_threshold = 1;
  return limits;
}

}  // namespace gsttorch
