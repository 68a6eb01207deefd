#include "engine/model/torchscript/torchvision.hpp"

#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/zeros.h>

#include <algorithm>
#include <string>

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

std::optional<at::Tensor> as_rows(const c10::IValue& result, std::int64_t most_boxes) {
  const bool has_losses = result.isTuple() && result.toTupleRef().size() == 2;
  const c10::IValue& list = has_losses ? result.toTupleRef().elements()[1] : result;
  if (!list.isList() || list.toListRef().empty()) return std::nullopt;
  const c10::ArrayRef<c10::IValue> pictures = list.toListRef();
  at::Tensor rows;
  for (std::int64_t i = 0; i < std::ssize(pictures); ++i) {
    const auto boxes = field(pictures[i], "boxes");
    const auto scores = field(pictures[i], "scores");
    const auto labels = field(pictures[i], "labels");
    if (!boxes || !scores || !labels) return std::nullopt;
    // A seventh column stands for masks and keypoints, so that the user hears of them.
    const int columns = field(pictures[i], "masks") || field(pictures[i], "keypoints") ? 7 : 6;
    if (i == 0) rows = at::zeros({std::ssize(pictures), most_boxes, columns}, boxes->options().dtype(at::kFloat));
    const std::int64_t count = std::min(boxes->size(0), most_boxes);
    const at::Tensor own = rows[i].narrow(0, 0, count);
    own.narrow(1, 0, 4).copy_(boxes->narrow(0, 0, count));
    own.select(1, 4).copy_(scores->narrow(0, 0, count));
    own.select(1, 5).copy_(labels->narrow(0, 0, count));
  }
  return rows;
}

}  // namespace gsttorch
