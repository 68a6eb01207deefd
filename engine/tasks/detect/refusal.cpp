#include "engine/tasks/detect/refusal.hpp"

#include <algorithm>
#include <filesystem>
#include <utility>
#include <vector>

#include "engine/core/text.hpp"
#include "engine/tasks/detect/families.hpp"
#include "engine/tasks/detect/families/selecting.hpp"
#include "engine/tasks/wrong_element.hpp"

namespace gsttorch {
namespace {

constexpr const char* kPixelwiseModel = "a model that gives a value for each pixel";

std::string what_it_gives(const ProbeOutputs& probe) {
  std::vector<NamedOutput> outputs(probe.outputs.size());
  for (std::size_t i = 0; i < outputs.size(); ++i)
    outputs[i].shape = probe.in_file_order.empty() ? probe.outputs[i].shape : probe.in_file_order[i].shape;
  return concat(probe.from_decoder() ? concat("The decoder ", std::filesystem::path(probe.decoder)) : "The model",
                " gives ", describe_shapes(outputs), " for one ", to_string(probe.input), " picture");
}

bool is_one_vector(const PlainTensor& output) {
  const Shape& shape = output.shape;
  return shape.size() >= 2 && shape.size() != 3 && shape[0] == 1 && std::cmp_equal(shape[1], output.values.size());
}

bool is_table(const PlainTensor& output) {
  return output.shape.size() == 3 && output.shape[0] == 1 && !output.values.empty();
}

// What a model is, if its outputs show that it is no detector. Otherwise empty.
std::string other_kind_of_model(const ProbeOutputs& probe) {
  if (probe.outputs.empty()) return {};
  const PlainTensor& first = probe.outputs.front();
  if (std::ranges::all_of(probe.outputs, is_one_vector)) {
    const bool has_probabilities =
        std::ranges::all_of(first.values, [](float value) { return value >= 0 && value <= 1; });
    return has_probabilities ? "a classifier" : "a classifier or an embedding model";
  }
  const auto is_hidden_state = [](const NamedOutput& output) {
    return output.name == "last_hidden_state" || output.name == "pooler_output" || output.name.ends_with("_embeds");
  };
  if (!probe.in_file_order.empty() && std::ranges::all_of(probe.in_file_order, is_hidden_state))
    return "an embedding model";
  if (probe.outputs.size() > 1) return {};
  const bool takes_lines = probe.input.height <= 64 && probe.input.width > 2 * probe.input.height;
  if (is_table(first) && (takes_lines || (first.shape[2] > 6 && Matrix(probe, 0).sums_to_one(0))))
    return "a reader of text";
  const Shape& shape = first.shape;
  const bool is_map =
      shape.size() > 2 && shape.back() == probe.input.width && shape[shape.size() - 2] == probe.input.height;
  return is_map ? kPixelwiseModel : "";
}

bool has_layout(std::span<const std::string_view> layouts, const Layout& layout) {
  return std::ranges::find(layouts, layout.name) != layouts.end();
}

// What sets apart the layouts that read the same shapes.
std::string differences_of(std::span<const std::string_view> fitting, const ProbeOutputs& probe) {
  std::string text;
  const auto explain = [&](const Layout& layout, const char* sentence) {
    if (has_layout(fitting, layout)) text += sentence;
  };
  explain(kXyxy, " xyxy reads boxes as left, top, right and bottom.");
  explain(kCxcywh, " cxcywh reads boxes as centre and size.");
  explain(kSsd, " ssd takes the first score as the background.");
  explain(kLpdYuNet, " yunet finds faces, and lpd-yunet finds plates.");
  explain(kRetinaFace1Mb, " retinaface is for Pytorch_Retinaface, and retinaface-1mb for Face-Detector-1MB.");
  explain(kRetinaPlate, " retinaface and retinaplate have anchors of different sizes, and any others need a decoder=.");
  if (probe.input == kPaddleSsdInput) {
    explain(kPaddle,
            " PaddleDetection's SSDs are paddle. With VGG, also set mean=104,117,123 std=1, and with MobileNetV1 "
            "mean=127.5 std=127.5.");
  }
  if (probe.from_decoder()) {
    explain(kYoloV5, " yolov5 reads centre and size, and takes the first score as an objectness.");
  } else {
    explain(kEndToEnd, " If its rows have had no NMS and need it, also set iou-threshold=0.45.");
    explain(kXyxy, " Check the preprocessing against docs/models.md.");
  }
  return text;
}

std::string advice_on_decoder(const ProbeOutputs& probe) {
  std::string fault;
  if (probe.outputs.size() <= 2 && !probe.outputs.empty() && std::ranges::all_of(probe.outputs, is_table)) {
    const Matrix scores(probe, static_cast<int>(probe.outputs.size()) - 1);
    const int first = probe.outputs.size() == 1 ? 4 : 0;
    const bool has_box_shapes =
        probe.outputs.size() == 1 ? scores.columns > 4 && scores.rows > scores.columns : Matrix(probe, 0).columns == 4;
    if (has_box_shapes && !scores.holds_probabilities(first, scores.columns - first)) {
      fault = "Its scores are not from 0 to 1, so they may lack a sigmoid. ";
    } else if (has_box_shapes && scores.sums_to_one(first)) {
      fault = "Its scores add up to 1, so leave out that of the background. ";
    }
  }
  return fault +
         "Return boxes [B,N,4] as left, top, right and bottom, and scores [B,N,C] from 0 to 1, as docs/decoders.md "
         "shows.";
}

std::string remedy_for(const ProbeOutputs& probe, std::span<const std::string_view> fitting) {
  std::vector<std::string> settings(fitting.size());
  std::ranges::transform(fitting, settings.begin(), [](std::string_view name) { return concat("layout=", name); });
  const std::string choice = concat(": ", join(settings, " or "), '.', differences_of(fitting, probe));
  if (probe.from_decoder())
    return fitting.empty() ? advice_on_decoder(probe)
                           : concat("Set the one that it returns", choice, " Or else: ", advice_on_decoder(probe));
  if (!fitting.empty())
    return concat("Set the one that is its family", choice,
                  " For another family, set decoder= as docs/decoders.md shows.");
  return "No layout fits those shapes and their values. Write a few lines of PyTorch that turn them into boxes and "
         "scores, export those, and set decoder= to the file. docs/decoders.md shows how.";
}

}  // namespace

Error unknown_layout_error(const ProbeOutputs& probe, std::span<const std::string> asked,
                           std::span<const std::string_view> fitting) {
  const auto error = [&](const std::string& text) { return Error(Error::Kind::bad_file, what_it_gives(probe) + text); };
  const Shape shape = probe.outputs.empty() ? Shape() : probe.outputs.front().shape;
  // Six numbers may as well be one box, without its batch.
  const bool lists_boxes = !asked.empty() && shape.size() == 2 && shape[1] == 6;
  if (lists_boxes || std::ranges::count(shape, 0) > 0)
    return error(", so its number of boxes varies. Export it without its NMS, or pad the boxes to [B,N,6].");
  if (const std::string kind = other_kind_of_model(probe); !kind.empty() && !probe.from_decoder()) {
    if (kind == kPixelwiseModel) return error(concat(", so it is ", kind, ", and finds no boxes. ", kGetADetector));
    throw WrongElement("torchclassify", concat(what_it_gives(probe), ", so it is ", kind,
                                               ", and finds no boxes. Use it with torchclassify."));
  }
  const std::string problem = asked.empty() ? "and its file does not say how to read that"
                                            : concat("which is not the ", asked.front(), " layout");
  return error(concat(", ", problem, ". ", remedy_for(probe, fitting)));
}

}  // namespace gsttorch
