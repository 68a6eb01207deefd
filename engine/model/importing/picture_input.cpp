#include "engine/model/importing/picture_input.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "engine/compiler/editing.hpp"
#include "engine/core/text.hpp"
#include "engine/model/importing/further_inputs.hpp"

namespace gsttorch {
namespace {

constexpr std::int64_t kLargestFixedBatch = 256;

// Where an input has its dimensions. A size may be Port::kFree.
struct PictureForm {
  std::int64_t batch = 1;
  std::int64_t channels = Port::kFree;
  std::int64_t height = Port::kFree;
  std::int64_t width = Port::kFree;
  bool is_channels_last = false;
  // To get the input from a batch of four dimensions, one of size 1 is removed or added.
  std::optional<int> removed_axis;
  std::optional<int> added_axis;
};

bool counts_channels(std::int64_t size) {
  return size >= 1 && size <= 4;
}

PictureForm form_of_batch(const Shape& shape) {
  if (!counts_channels(shape[1]) && counts_channels(shape[3])) return {shape[0], shape[3], shape[1], shape[2], true};
  return {shape[0], shape[1], shape[2], shape[3]};
}

// Nothing for an input that cannot be a picture.
std::optional<PictureForm> form_of(const Port& port) {
  if (port.type == ir::DataType::other || port.type == ir::DataType::boolean) return std::nullopt;
  const Shape shape = port.shape.value_or(Shape(4, Port::kFree));
  if (shape.size() == 4) return form_of_batch(shape);
  PictureForm form;
  if (shape.size() == 5 && (shape[1] == 1 || shape[1] == Port::kFree)) {
    form = form_of_batch({shape[0], shape[2], shape[3], shape[4]});
    form.added_axis = 1;
  } else if (shape.size() == 3 && shape[0] == Port::kFree && shape[1] > 4 && shape[2] > 4) {
    form = {shape[0], 1, shape[1], shape[2]};
    form.removed_axis = 1;
  } else if (shape.size() == 3) {
    form = form_of_batch({1, shape[0], shape[1], shape[2]});
    form.removed_axis = 0;
  } else {
    return std::nullopt;
  }
  return form;
}

// An input that only resembles a picture, such as a mask, usually comes after it or has fewer dimensions.
const Port* picture_among(const std::vector<Port>& inputs) {
  const auto likeness = [&](const Port& port) {
    const std::optional<PictureForm> form = form_of(port);
    if (!form || (inputs.size() > 1 && is_known_further_input(port))) return 0;
    return form->channels == 3 || form->channels == Port::kFree ? 2 : 1;
  };
  const auto best = std::ranges::max_element(inputs, {}, likeness);
  return best == inputs.end() || likeness(*best) == 0 ? nullptr : &*best;
}

std::string quoted_input(const Port& port) {
  std::vector<std::string> sizes;
  for (const std::int64_t size : port.shape.value_or(Shape()))
    sizes.push_back(size == Port::kFree ? "?" : concat(size));
  return concat('"', port.name, '"', port.shape ? concat(" [", join(sizes, ","), ']') : "");
}

PictureForm require_one_picture(const std::filesystem::path& path, const std::vector<Port>& inputs) {
  const Port* picture = picture_among(inputs);
  constexpr std::size_t kShown = 8;
  std::vector<std::string> unknown;
  for (const Port& port : inputs) {
    const bool is_fed = picture != nullptr && (&port == picture || is_known_further_input(port));
    if (!is_fed && unknown.size() < kShown) unknown.push_back(quoted_input(port));
  }
  const std::optional<PictureForm> form = picture == nullptr ? std::nullopt : form_of(*picture);
  if (!form) {
    throw Error(Error::Kind::bad_file,
                concat("The model ", path, " takes ", unknown.empty() ? "no input" : join(unknown, " and "),
                       ", and no picture. Export it for one tensor of pixels, such as [1,3,H,W]."));
  }
  if (!unknown.empty()) {
    throw Error(Error::Kind::bad_file,
                concat("The model ", path, " takes ", join(unknown, " and "), " beside its picture, and gst-torch has ",
                       "nothing to give it there. Export the model with the picture as its only input."));
  }
  const double values =
      3.0 * static_cast<double>(form->batch) * static_cast<double>(form->height) * static_cast<double>(form->width);
  if (std::max({form->height, form->width, form->channels}) > kLargestInputSide || form->batch > kLargestFixedBatch ||
      std::abs(values) > 1 << 29) {
    throw Error(
        Error::Kind::bad_file,
        concat("The model ", path, " takes ", quoted_input(*picture), ", and the limits are ", kLargestInputSide,
               " pixels a side, ", kLargestFixedBatch, " pictures and 2 GB. Export it for a smaller input."));
  }
  return *form;
}

// Where the sizes may vary, those of the export's example are the ones that are known to work.
std::optional<Size> exported_size(Port port) {
  port.shape = port.example;
  const std::optional<PictureForm> form = form_of(port);
  if (!form || std::min(form->height, form->width) < 1 || std::max(form->height, form->width) > kLargestInputSide)
    return std::nullopt;
  return Size{static_cast<int>(form->width), static_cast<int>(form->height)};
}

void require_declared_size(const PictureForm& form, Size size) {
  const auto require_side = [&](const char* name, std::int64_t fixed, int given) {
    if (fixed == Port::kFree || fixed == given) return;
    throw Error(Error::Kind::bad_setting, concat("The model takes pictures with a ", name, " of ", fixed, ", and not ",
                                                 to_string(size), " (width first). Change or unset input-size."));
  };
  require_side("width", form.width, size.width);
  require_side("height", form.height, size.height);
}

tracing::Value as_input(tracing::Value pictures, const Port& port, const PictureForm& form) {
  using tracing::call;
  if (port.type != ir::DataType::fp32) {
    if (port.type == ir::DataType::int8) pictures = call("aten::sub.Scalar", {pictures, 128});
    pictures = cast(call("aten::round", {pictures}), port.type);
  }
  if (form.is_channels_last) pictures = call("aten::permute", {pictures, Shape{0, 2, 3, 1}});
  if (form.added_axis) pictures = call("aten::unsqueeze", {pictures, *form.added_axis});
  if (!form.removed_axis) return pictures;
  Shape shape = pictures.shape();
  shape.erase(shape.begin() + *form.removed_axis);
  return reshape(pictures, shape);
}

bool only_moves_pixels(const ir::Node& node) {
  return node.is_one_of({"aten::permute", "aten::transpose", "aten::reshape", "aten::squeeze", "aten::unsqueeze",
                         "aten::select", "aten::slice", "aten::flip", "aten::index_select", "aten::contiguous"});
}

// Adds the values that are moved from `pixels`, and the casts that make floats of them. False if anything else reads
// one of them.
bool follow_pixels(const tracing::TracedGraph& traced, std::vector<ir::ValueId>& pixels,
                   std::vector<const ir::Node*>& casts) {
  const ir::Uses uses(traced.graph);
  for (std::size_t next = 0; next < pixels.size(); ++next) {
    for (const auto& [user, index] : uses.of(pixels[next])) {
      if (user == nullptr || index != 0) return false;
      if (user->is_one_of({"aten::to", "aten::_to_copy"}) &&
          traced.outline(user->outputs.at(0)).type == ir::DataType::fp32) {
        casts.push_back(user);
      } else if (only_moves_pixels(*user)) {
        pixels.push_back(user->outputs.at(0));
      } else {
        return false;
      }
    }
  }
  return true;
}

}  // namespace

void describe_inputs(const std::filesystem::path& path, const NetworkFile& file, Description& description) {
  const PictureForm form = require_one_picture(path, file.inputs());
  if (form.channels != Port::kFree) description.channels = static_cast<int>(form.channels);
  description.traced_batch = form.batch == Port::kFree ? 0 : static_cast<int>(form.batch);
  description.takes_bytes = picture_among(file.inputs())->type != ir::DataType::fp32;
  if (!description.input) description.input = exported_size(*picture_among(file.inputs()));
  if (form.height == Port::kFree && form.width == Port::kFree) return;
  constexpr std::int64_t kUsualSide = 640;
  const std::int64_t usual = std::max({kUsualSide, form.height, form.width});
  const Size stated = description.input.value_or(Size{static_cast<int>(usual), static_cast<int>(usual)});
  description.input = Size{form.width == Port::kFree ? stated.width : static_cast<int>(form.width),
                           form.height == Port::kFree ? stated.height : static_cast<int>(form.height)};
  if (form.height != Port::kFree && form.width != Port::kFree) description.any_size = false;
}

std::optional<Size> open_input_size(const NetworkFile& file) {
  const PictureForm form = require_one_picture({}, file.inputs());
  if ((form.width != Port::kFree && form.height != Port::kFree) || exported_size(*picture_among(file.inputs())))
    return std::nullopt;
  return Size{form.width == Port::kFree ? 0 : static_cast<int>(form.width),
              form.height == Port::kFree ? 0 : static_cast<int>(form.height)};
}

tracing::Values feed(const NetworkFile& file, const tracing::Value& pictures) {
  const PictureForm form = require_one_picture({}, file.inputs());
  const Size size{static_cast<int>(pictures.size(3)), static_cast<int>(pictures.size(2))};
  require_declared_size(form, size);
  const Port* picture = picture_among(file.inputs());
  tracing::Values values;
  values.reserve(file.inputs().size());
  for (const Port& port : file.inputs())
    values.push_back(&port == picture ? as_input(pictures, port, form) : further_input(port, pictures.size(0), size));
  return values;
}

void skip_integer_pixels(const NetworkFile& file, tracing::TracedGraph& traced) {
  const ir::DataType type = picture_among(file.inputs())->type;
  // The rounding and the cast are the first nodes of the trace, after the shift that int8 needs.
  const std::vector<ir::Node>& nodes = traced.graph.body.nodes;
  const std::size_t first = type == ir::DataType::int8 ? 1 : 0;
  if (type == ir::DataType::fp32 || nodes.size() < first + 2) return;
  std::vector<const ir::Node*> skipped{&nodes[first], &nodes[first + 1]};
  std::vector<ir::ValueId> pixels = nodes[first + 1].outputs;
  if (!follow_pixels(traced, pixels, skipped)) return;
  for (const ir::ValueId value : pixels) traced.outlines.at(value).type = ir::DataType::fp32;
  ir::Editor editor(traced.graph);
  for (const ir::Node* node : skipped) editor.bypass(*node);
  editor.apply();
}

}  // namespace gsttorch
