#include "engine/model/torchscript/torchvision.hpp"

#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/zeros.h>
#include <torch/csrc/jit/ir/constants.h>
#include <torch/csrc/jit/ir/ir.h>

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "engine/backends/libtorch/operators.hpp"

#include "cuda/portable/boxes.hpp"

namespace gsttorch {
namespace {

std::optional<at::Tensor> field(const c10::IValue& dict, const char* key) {
  if (!dict.isGenericDict()) return std::nullopt;
  const c10::impl::GenericDict entries = dict.toGenericDict();
  if (entries.keyType()->kind() != c10::TypeKind::StringType) return std::nullopt;
  const auto found = entries.find(key);
  return found != entries.end() && found->value().isTensor() ? std::optional(found->value().toTensor()) : std::nullopt;
}

std::vector<int> sides_in(const c10::IValue& value) {
  if (value.isInt()) return {static_cast<int>(value.toInt())};
  std::vector<int> sides;
  if (!value.isTuple() && !value.isList()) return sides;
  for (const c10::IValue& side : value.isList() ? value.toListRef() : value.toTupleRef().elements().asArrayRef()) {
    if (side.isInt()) sides.push_back(static_cast<int>(side.toInt()));
  }
  return sides;
}

c10::IValue attribute(c10::IValue value, std::initializer_list<const char*> path) {
  for (const char* name : path) value = value.isModule() ? value.toModule().attr(name, c10::IValue()) : c10::IValue();
  return value;
}

// Each kind of detector has it in a place of its own. 0 for a kind that we do not know.
std::int64_t class_count(const c10::IValue& module) {
  const c10::IValue weight = attribute(module, {"roi_heads", "box_predictor", "cls_score", "weight"});
  if (weight.isTensor()) return weight.toTensor().size(0);
  for (const char* name : {"num_classes", "num_columns"}) {
    const c10::IValue count = attribute(module, {"head", "classification_head", name});
    if (count.isInt()) return count.toInt();
  }
  return 0;
}

// One picture's rows at fp32, then its masks and keypoints if it has them. Empty if the dict holds no detections.
std::vector<at::Tensor> tables_in(const c10::IValue& dict) {
  const auto boxes = field(dict, "boxes");
  const auto scores = field(dict, "scores");
  const auto labels = field(dict, "labels");
  if (!boxes || !scores || !labels) return {};
  const auto as_column = [](const at::Tensor& values) { return values.to(at::kFloat).unsqueeze(-1); };
  std::vector tables{at::cat({boxes->to(at::kFloat), as_column(*scores), as_column(labels->to(boxes->device()))}, 1)};
  if (const auto masks = field(dict, "masks")) tables.push_back(*masks);
  if (const auto keypoints = field(dict, "keypoints")) {
    // Their third value is always 1, and their scores are logits.
    const auto logits = field(dict, "keypoints_scores");
    tables.push_back(logits ? at::cat({keypoints->narrow(2, 0, 2), as_column(*logits).sigmoid()}, 2) : *keypoints);
  }
  return tables;
}

// Whether it is the branch of the transform's postprocess() that pads each mask and replaces it.
bool pastes_masks(torch::jit::Node& node) {
  if (node.kind() != c10::prim::If || !node.outputs().empty()) return false;
  bool pads = false;
  bool sets_masks = false;
  for (const torch::jit::Node* inner : node.blocks().at(0)->nodes()) {
    pads = pads || inner->kind() == c10::aten::pad || inner->kind() == c10::aten::constant_pad_nd;
    if (inner->kind() != c10::aten::_set_item) continue;
    const std::optional<c10::IValue> key = torch::jit::toIValue(inner->input(1));
    sets_masks = key && key->isString() && key->toStringRef() == "masks";
  }
  return pads && sets_masks && node.input(0)->node()->kind() == c10::aten::__contains__;
}

std::mutex names_mutex;

}  // namespace

TorchvisionNames::TorchvisionNames()
    : lock_(names_mutex), names_(torch::Library::FRAGMENT, "torchvision", std::nullopt, __FILE__, __LINE__) {
  for (const std::string schema : torchvision_schemas()) {
    const std::string name = "torchvision::" + schema.substr(0, schema.find('('));
    if (!c10::Dispatcher::singleton().findSchema({name, ""})) names_.def(schema.c_str());
  }
}

bool takes_list(const torch::jit::Module& module) {
  const std::vector<c10::Argument>& arguments = module.get_method("forward").function().getSchema().arguments();
  return arguments.size() >= 2 && *arguments[1].type() == *c10::ListType::ofTensors();
}

Description describe_torchvision(const torch::jit::Module& module) {
  Description description{.layout = "torchvision", .channels = 3};
  description.labels.resize(class_count(module._ivalue()));
  const auto sides = [&](const char* name) { return sides_in(attribute(module._ivalue(), {"transform", name})); };
  if (const std::vector<int> fixed = sides("fixed_size"); fixed.size() == 2) {
    description.input = {fixed[0], fixed[1]};
    description.preprocessing = {Resize::stretch};
  } else if (!sides("min_size").empty() && !sides("max_size").empty()) {
    const int longer = sides("max_size").back();
    const int shorter = std::min(sides("min_size").back(), longer);
    description.input = {std::min(longer, kLargestInputSide), std::min(shorter, kLargestInputSide)};
  }
  return description;
}

std::int64_t most_boxes(const torch::jit::Module& module) {
  constexpr std::int64_t kIfUnknown = 1000;
  for (const c10::IValue& count : {attribute(module._ivalue(), {"detections_per_img"}),
                                   attribute(module._ivalue(), {"roi_heads", "detections_per_img"})}) {
    if (count.isInt()) return std::clamp<std::int64_t>(count.toInt(), 1, kMaxDetections);
  }
  return kIfUnknown;
}

void skip_mask_pasting(torch::jit::Block& block) {
  for (torch::jit::Node* node : block.nodes()) {
    if (pastes_masks(*node)) {
      const torch::jit::WithInsertPoint before(node);
      node->replaceInput(0, block.owningGraph()->insertConstant(false));
    } else {
      for (torch::jit::Block* inner : node->blocks()) skip_mask_pasting(*inner);
    }
  }
}

std::optional<c10::IValue> as_rows(const c10::IValue& result, std::int64_t most_boxes) {
  const bool has_losses = result.isTuple() && result.toTupleRef().size() == 2;
  const c10::IValue& list = has_losses ? result.toTupleRef().elements()[1] : result;
  if (!list.isList() || list.toListRef().empty()) return std::nullopt;
  const c10::ArrayRef<c10::IValue> pictures = list.toListRef();
  std::vector<c10::IValue> tables;
  for (std::int64_t picture = 0; picture < std::ssize(pictures); ++picture) {
    const std::vector<at::Tensor> own = tables_in(pictures[picture]);
    if (own.empty()) return std::nullopt;
    for (std::size_t i = 0; i < own.size(); ++i) {
      std::vector<std::int64_t> shape = own[i].sizes().vec();
      const std::int64_t count = std::min(std::exchange(shape.at(0), most_boxes), most_boxes);
      shape.insert(shape.begin(), std::ssize(pictures));
      if (picture == 0) tables.emplace_back(at::zeros(shape, own[0].options()));
      tables.at(i).toTensor()[picture].narrow(0, 0, count).copy_(own[i].narrow(0, 0, count));
    }
  }
  return tables.size() == 1 ? tables[0] : c10::ivalue::Tuple::create(std::move(tables));
}

}  // namespace gsttorch
