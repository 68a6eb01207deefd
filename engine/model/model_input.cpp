#include "engine/model/model_input.hpp"

#include <utility>

#include "engine/core/resize_modes.hpp"
#include "engine/core/text.hpp"

namespace gsttorch {

Error input_size_error(Size wanted, const Description& description, std::string detail) {
  const std::string own =
      description.input ? concat(", as it was exported for ", to_string(*description.input), " (width first)") : "";
  return {
      Error::Kind::bad_setting,
      concat("The model does not take an input of ", to_string(wanted), own,
             ". Change or unset input-size, or run: gst-torch-export-model MODEL OUTPUT --size ", to_string(wanted)),
      std::move(detail)};
}

Size choose_input_size(const ModelFile& file, const Description& description, const ModelOptions& options,
                       std::optional<Size> family) {
  const Size usual = family.value_or(Size{640, 640});
  const Size own = description.input.value_or(file.package ? file.package->input.nearest(usual) : usual);
  const Size size = options.input_size.value_or(own);
  // A trace may well run at another size, and then decode its outputs against the wrong grid.
  const bool same_grid = size.width * size.height == own.width * own.height;
  const bool is_unknown = description.exporter == Exporter::unknown && description.layout.empty();
  const bool contradicts = description.input && size != own && (!description.any_size || (same_grid && is_unknown));
  if (contradicts || (file.package && !file.package->input.takes(size))) throw input_size_error(size, description);
  return size;
}

Preprocessing choose_preprocessing(const Preprocessing& family, const Description& description,
                                   const ModelOptions& options) {
  Preprocessing chosen = description.preprocessing.value_or(family);
  Normalisation& values = chosen.normalisation;
  if (description.takes_bytes && !description.preprocessing) values = {.deviation = {1, 1, 1}, .bgr = values.bgr};
  if (options.resize && options.resize != chosen.resize) {
    // Whoever asks for a letterbox or a stretch wants the whole picture.
    if (!is_crop(*options.resize)) chosen.crop_share = 1;
    chosen.resize = *options.resize;
  }
  chosen.interpolation = options.interpolation.value_or(chosen.interpolation);
  chosen.grey = options.channels ? options.channels == Channels::grey : chosen.grey || description.channels == 1;
  if (description.channels != 0 && chosen.grey != (description.channels == 1)) {
    throw Error(Error::Kind::bad_setting,
                concat("The model takes ", chosen.grey ? "colour" : "grey", " pictures. Leave channels unset."));
  }
  if (options.channels) values.bgr = options.channels == Channels::bgr;
  values.mean = options.mean.value_or(values.mean);
  values.deviation = options.deviation.value_or(values.deviation);
  values.padding = options.padding.value_or(values.padding);
  return chosen;
}

}  // namespace gsttorch
