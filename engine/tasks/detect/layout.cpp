#include "engine/tasks/detect/layout.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "engine/core/error.hpp"
#include "engine/core/text.hpp"
#include "engine/tasks/detect/families.hpp"

namespace gsttorch {
namespace {

constexpr std::array kLayouts{&kYoloV5, &kYoloV8, &kYoloV8Transposed, &kYoloX,      &kEndToEnd, &kUltralyticsRtDetr,
                              &kDetr,   &kRtDetr, &kRfDetr,           &kTorchvision};

std::optional<LayoutMatch> match_as(const Layout& layout, const ProbeOutputs& probe) {
  if (probe.outputs.empty()) return std::nullopt;
  const auto& [shape, values] = probe.outputs.front();
  if (shape.size() != 3 || shape[0] != 1 || values.empty()) return std::nullopt;
  return layout.read(probe);
}

std::string describe_outputs(const ProbeOutputs& probe) {
  constexpr std::size_t kShown = 6;
  std::vector<std::string> shapes;
  for (const PlainTensor& output : probe.outputs.first(std::min(kShown, probe.outputs.size()))) {
    shapes.push_back(concat('[', join(output.shape, ","), ']'));
  }
  if (probe.outputs.size() > kShown) shapes.emplace_back("more");
  return concat("The model gives ", shapes.empty() ? "no tensor" : join(shapes, " and "), " for one ",
                to_string(probe.input), " picture");
}

[[noreturn]] void refuse(std::span<const std::string> names, const ProbeOutputs& probe) {
  const Shape shape = probe.outputs.empty() ? Shape() : probe.outputs.front().shape;
  // Six numbers may as well be one box, without its batch.
  const bool lists_boxes = !names.empty() && shape.size() == 2 && shape[1] == 6;
  if (lists_boxes || std::ranges::count(shape, 0) > 0) {
    throw Error(Error::Kind::bad_file,
                concat(describe_outputs(probe),
                       ", so its number of boxes varies. Export it without its NMS, or pad the boxes to [B,N,6]."));
  }
  if (shape.size() >= 2 && shape.size() != 3 && shape[0] == 1 &&
      std::cmp_equal(shape[1], probe.outputs.front().values.size())) {
    throw Error(Error::Kind::bad_file,
                concat(describe_outputs(probe), ", so it is a classifier, and finds no boxes. ", kGetADetector));
  }
  std::vector<std::string> fitting;
  for (const Layout* layout : kLayouts) {
    const std::optional<LayoutMatch> match = match_as(*layout, probe);
    if (match && match->fit != LayoutMatch::Fit::possible) fitting.push_back(concat("layout=", layout->name));
  }
  const std::string problem = names.empty() ? "and its file does not say how to read that"
                                            : concat("which is not the ", names.front(), " layout");
  const char* for_raw_rows = std::ranges::count(fitting, concat("layout=", kEndToEnd.name)) > 0
                                 ? " If its rows have had no NMS and need it, also set iou-threshold=0.45."
                                 : "";
  const std::string remedy =
      fitting.empty() ? concat("No layout fits those shapes and their values; there are ", join(layout_names(), ", "),
                               ". Export it with its boxes decoded and its metadata, as gst-torch-export-model does.")
                      : concat("Set the one that is its family: ", join(fitting, " or "), '.', for_raw_rows);
  throw Error(Error::Kind::bad_file, concat(describe_outputs(probe), ", ", problem, ". ", remedy));
}

}  // namespace

std::vector<std::string_view> layout_names() {
  std::vector<std::string_view> names;
  names.reserve(kLayouts.size());
  for (const Layout* layout : kLayouts) names.push_back(layout->name);
  return names;
}

const Layout& layout_named(std::string_view name) {
  for (const Layout* layout : kLayouts) {
    if (layout->name == lower_case(trim(name))) return *layout;
  }
  throw Error(Error::Kind::bad_setting,
              concat("There is no layout \"", name, "\". Use one of ", join(layout_names(), ", "),
                     ". YOLO11 is yolov8, YOLOv10 and YOLO26 are end2end, and D-FINE is rtdetr."));
}

std::pair<const Layout*, OutputMapping> match_layout(std::span<const std::string> names, const ProbeOutputs& probe) {
  std::vector<const Layout*> candidates(kLayouts.begin(), kLayouts.end());
  if (!names.empty()) candidates.clear();
  for (const std::string& name : names) candidates.push_back(&layout_named(name));

  std::string miscount;
  for (const Layout* layout : candidates) {
    const std::optional<LayoutMatch> match = match_as(*layout, probe);
    if (!match || (names.empty() && match->fit != LayoutMatch::Fit::typical)) continue;
    const int classes = match->mapping.format.classes;
    if (probe.named_classes == 0 || probe.named_classes == classes) return {layout, match->mapping};
    if (!miscount.empty()) continue;
    miscount = concat("The model names ", probe.named_classes, " classes, but its output holds ", classes,
                      " when read as ", layout->name, ". Set layout= to the model's family, or export it again.");
  }
  if (!miscount.empty()) throw Error(Error::Kind::bad_file, miscount);
  refuse(names, probe);
}

}  // namespace gsttorch
