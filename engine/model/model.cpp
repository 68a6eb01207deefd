#include "engine/model/model.hpp"

#include <algorithm>
#include <cmath>

#include "engine/core/error.hpp"
#include "engine/core/text.hpp"
#include "engine/labels/labels_file.hpp"
#include "engine/model/planning.hpp"
#include "engine/tasks/detect/selection.hpp"

namespace gsttorch {
namespace {

constexpr Size kUsualInput{640, 640};

bool is_finite(const PlainTensor& tensor) {
  return std::ranges::all_of(tensor.values, [](float value) { return std::isfinite(value); });
}

Description describe_file(const ModelFile& file) {
  Description description = describe(file.notes);
  if (file.package) {
    const PackageInput& input = file.package->input;
    description.channels = input.channels;
    description.any_size = !input.width.is_fixed() || !input.height.is_fixed();
    if (!description.any_size) description.input = {input.width.most, input.height.most};
  } else if (!description.input) {
    description = describe_script(file.path);
  }
  if (description.channels != 0 && description.channels != 1 && description.channels != 3) {
    throw Error(Error::Kind::bad_file,
                concat("The model takes ", description.channels,
                       " channels. Export one that takes [B,3,H,W] colour or [B,1,H,W] grey pictures."));
  }
  return description;
}

void check_package(const ModelFile& file, const Package& package, const Device& device, const ModelOptions& options) {
  if (const std::string built_for = package_obstacle(package, device); !built_for.empty()) {
    throw Error(Error::Kind::device, concat("The package ", file.path, " cannot run on ", device.name(),
                                            ": it was built for ", built_for, ". ", package_remedy(device)));
  }
  const Precision own = package.input.precision;
  if (options.precision.value_or(own) != own) {
    throw Error(Error::Kind::bad_setting,
                concat("The package ", file.path, " was compiled at ", name_of(own),
                       ". Leave precision unset, or export it again with another --precision."));
  }
}

Error size_error(Size wanted, const Description& description, std::string detail = {}) {
  const std::string own =
      description.input ? concat(", as it was exported for ", to_string(*description.input), " (width first)") : "";
  return {
      Error::Kind::bad_setting,
      concat("The model does not take an input of ", to_string(wanted), own,
             ". Change or unset input-size, or run: gst-torch-export-model MODEL OUTPUT --size ", to_string(wanted)),
      std::move(detail)};
}

Size input_size(const ModelFile& file, const Description& description, const ModelOptions& options) {
  const Size own = description.input.value_or(file.package ? file.package->input.nearest(kUsualInput) : kUsualInput);
  const Size size = options.input_size.value_or(own);
  // A trace may well run at another size, and then decode its boxes against the wrong grid.
  const bool same_grid = size.width * size.height == own.width * own.height;
  const bool contradicts =
      description.input && size != own && (!description.any_size || (same_grid && description.layouts.empty()));
  if (contradicts || (file.package && !file.package->input.takes(size))) throw size_error(size, description);
  return size;
}

Preprocessing preprocessing_for(const Preprocessing& family, const Description& description,
                                const ModelOptions& options) {
  Preprocessing chosen = description.preprocessing.value_or(family);
  Normalisation& values = chosen.normalisation;
  if (description.takes_bytes && !description.preprocessing) values = {.deviation = {1, 1, 1}, .bgr = values.bgr};
  chosen.resize = options.resize.value_or(chosen.resize);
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

// Tries the ways in which a file may want to be run, until one works.
class Loader {
 public:
  Loader(const std::filesystem::path& path, const Device& device, const ModelOptions& options)
      : file_(open_model_file(path)),
        as_stated_(describe_file(file_)),
        description_(as_stated_),
        device_(device),
        options_(options) {
    if (file_.package) check_package(file_, *file_.package, device, options);
    input_ = input_size(file_, description_, options);
    if (!options.layout.empty()) description_.layouts = {options.layout};
  }

  bool is_torchvision() const { return description_.layouts == std::vector<std::string>{"torchvision"}; }

  Model load() {
    if (file_.package) return load_as(file_.package->input.precision, file_.package->input.batch.least);
    const Precision precision = options_.precision.value_or(preferred_precision(device_));
    if (!device_.gpu && precision == Precision::fp32 && options_.optimize && !is_torchvision()) return load_planned();
    try {
      return load_at(precision);
    } catch (const Error& error) {
      if (options_.precision || precision == Precision::fp32 || error.kind() != Error::Kind::inference) throw;
      Model model = load_at(Precision::fp32);
      model.warnings.push_back(concat("Running at fp32, which is slower, since fp16 failed: ", error.what()));
      return model;
    }
  }

 private:
  Model load_planned() {
    options_.optimize = false;
    Model reference = load_at(Precision::fp32);
    options_.optimize = true;
    return planned_on_cpu(std::move(reference), [&] { return load_at(Precision::fp32); });
  }

  Model load_at(Precision precision) {
    try {
      return load_as(precision, least_batch_);
    } catch (const Error& error) {
      if (error.kind() == Error::Kind::device) throw;
      if (learn_from(error)) return load_at(precision);
      if (std::optional<Model> padded = load_padded(precision, error)) return std::move(*padded);
      const bool other_size = description_.input.value_or(input_) != input_;
      if (error.kind() == Error::Kind::inference && precision == Precision::fp32 && other_size)
        throw size_error(input_, description_, error.what());
      throw;
    }
  }

  // Some things only a failure tells. Each is learnt once.
  bool learn_from(const Error& error) {
    if (mentions(error.what(), "view size is not compatible") && channels_last_) {
      channels_last_ = false;
    } else if (mentions(error.what(), "to have 1 channels, but got 3") && description_.channels == 0) {
      description_.channels = 1;
    } else if (description_.own_batch > least_batch_) {
      least_batch_ = description_.own_batch;
    } else {
      return false;
    }
    return true;
  }

  // A trace that was frozen or saved again no longer tells its batch size.
  std::optional<Model> load_padded(Precision precision, const Error& error) {
    if (description_.own_batch != 0 || !options_.input_size || !mentions(error.what(), "is invalid for input of size"))
      return std::nullopt;
    for (const int batch : {2, 4, 8, 16}) {
      try {
        return load_as(precision, batch);
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the caller reports the first failure.
      }
    }
    return std::nullopt;
  }

  Model load_as(Precision precision, int least_batch) {
    const std::vector<std::string>& layouts = description_.layouts;
    const Preprocessing likely = layouts.empty() ? Preprocessing{} : layout_named(layouts.front()).preprocessing;
    Model model{.device = device_, .precision = precision, .input = input_};
    model.program = load_program(file_,
                                 {device_, precision, input_, preprocessing_for(likely, description_, options_),
                                  least_batch, options_.optimize && channels_last_, channels_last_},
                                 description_.pytorch);
    model.is_compiled = file_.package.has_value();
    bound_batches(model, least_batch);
    read_head(model, try_out(*model.program, 0));
    if (layouts.empty() &&
        layout_named(model.layout).preprocessing.normalisation.deviation != likely.normalisation.deviation) {
      // Its trials must be on pictures of its own scale.
      description_.layouts = {model.layout};
      return load_as(precision, least_batch);
    }
    return model;
  }

  void bound_batches(Model& model, int least) const {
    model.least_batch = least;
    if (file_.package) {
      model.most_batch = model.trusted_batch = file_.package->input.batch.most;
    } else if (least > 1) {
      model.most_batch = model.trusted_batch = least;
    } else if (is_torchvision() && description_.own_batch == 0) {
      model.trusted_batch = model.most_batch;  // A script loops over its pictures.
    } else {
      model.trusted_batch = std::max(1, description_.own_batch);
    }
  }

  void read_head(Model& model, const std::vector<PlainTensor>& outputs) const {
    const auto [layout, head] = settle_layout(
        description_.layouts, {outputs, input_, static_cast<int>(description_.labels.size()), description_.has_extras});
    model.layout = layout->name;
    model.preprocessing = preprocessing_for(layout->preprocessing, description_, options_);
    model.head = head;
    for (int i = 0; i < head.outputs_used(); ++i) model.output_shapes.push_back(outputs[i].shape);
    model.counts_classes = head.rules.scoring != Scoring::given || !description_.labels.empty();
    model.labels = one_for_each_class(description_.labels, head.rules.classes);
    if (!std::all_of(outputs.begin(), outputs.begin() + head.outputs_used(), is_finite))
      throw not_a_number_error(model);
    settle_selection(model, as_stated_, outputs);
    if (head.has_extras || description_.has_extras) {
      model.warnings.emplace_back(
          "The model also gives masks or keypoints. They are unused: only its boxes are attached.");
    }
  }

  ModelFile file_;
  Description as_stated_;
  Description description_;  // With what the user has said, and what trials have shown.
  Device device_;
  ModelOptions options_;
  Size input_;
  int least_batch_ = 1;
  bool channels_last_ = true;
};

// The model as the file has it, on the CPU, if it is of a kind that can be planned.
[[maybe_unused]] std::optional<Model> load_reference(const std::filesystem::path& file, ModelOptions options) {
  options.precision = Precision::fp32;
  options.optimize = false;
  try {
    if (open_model_file(file).package) return std::nullopt;
    Loader loader(file, Device{}, options);
    return loader.is_torchvision() ? std::nullopt : std::optional(loader.load());
  } catch (const Error&) {
    return std::nullopt;  // It may yet run on the GPU, and otherwise that will say what is wrong.
  }
}

}  // namespace

Error not_a_number_error(const Model& model) {
  const char* wider = model.is_compiled ? "Export it with --precision fp32." : "Set precision=fp32.";
  const std::string bad_id = model.head.rules.scoring == Scoring::given
                                 ? concat(", or a class id past ", model.head.rules.classes - 1, ',')
                                 : "";
  return {Error::Kind::inference,
          concat("The model gives NaN or infinity", bad_id, " at ", name_of(model.precision), ". ",
                 model.precision == Precision::fp32 ? "Check its weights and export it again." : wider)};
}

Precision preferred_precision(const Device& device) {
  return device.gpu ? Precision::fp16 : Precision::fp32;
}

Model load_model(const std::filesystem::path& file, const Device& device, const ModelOptions& options) {
  const Device plain_device = gpu_model_obstacle().empty() ? device : Device{};
  const auto load_plain = [&] { return Loader(file, plain_device, options).load(); };
#if GSTTORCH_CUDA
  if (device.gpu && options.optimize && options.precision.value_or(Precision::fp16) == Precision::fp16) {
    if (std::optional<Model> reference = load_reference(file, options))
      return planned_on_gpu(std::move(*reference), device, load_plain);
  }
#endif
  return load_plain();
}

}  // namespace gsttorch
