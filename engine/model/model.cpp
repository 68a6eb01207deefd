// Chooses how a model runs: as a plan or in LibTorch, and at which precision.
#include "engine/model/model.hpp"

#include <optional>
#include <utility>

#include "engine/backends/libtorch/backend.hpp"
#include "engine/backends/libtorch/run_failure.hpp"
#include "engine/core/log.hpp"
#include "engine/core/text.hpp"
#include "engine/model/planning.hpp"
#include "engine/model/program_loader.hpp"
#include "engine/tasks/wrong_element.hpp"

namespace gsttorch {
namespace {

// Loads the model in any way other than as a plan for a GPU.
LoadedProgram load_as_program(ProgramLoader& loader, const Device& device, const ModelOptions& options) {
  const Precision precision = loader.fixed_precision().value_or(preferred_precision(device));
  if (!device.gpu && precision == Precision::fp32 && options.optimize && loader.can_be_planned())
    return planned_on_cpu(loader.load_reference(), [&] { return loader.load(precision, true); });
  try {
    return loader.load(precision, options.optimize);
  } catch (const Error& error) {
    if (loader.fixed_precision() || precision == Precision::fp32 || error.kind() != Error::Kind::inference) throw;
    Log(LogTopic::model).info("Loading again at fp32, since ", name_of(precision), " failed: ", error.what());
    LoadedProgram loaded = loader.load(Precision::fp32, options.optimize);
    loaded.model.warnings.push_back(concat("Running at fp32, which is slower, since fp16 failed: ", error.what()));
    return loaded;
  }
}

#if GSTTORCH_CUDA
// The unchanged model at fp32 on the CPU, if it is of a kind that can be planned.
std::optional<LoadedProgram> load_reference(ProgramLoader& loader) {
  try {
    return loader.can_be_planned() ? std::optional(loader.load_reference()) : std::nullopt;
  } catch (const Error& error) {
    // The model may still run on the GPU. If it does not, that load reports the error.
    Log(LogTopic::model).info("No plan, since the model does not load on the CPU: ", error.what());
    return std::nullopt;
  }
}
#endif

// A reader of text, or a classifier of one size, cannot even run on a detector's pictures.
bool loads_as_classifier(const std::filesystem::path& file) {
  try {
    ProgramLoader(file, Device{}, {.output = OutputKind::attribute}).load_reference();
    return true;
  } catch (const Error& error) {
    Log(LogTopic::model).debug("It does not load as a classifier either: ", error.what());
    return false;
  }
}

Model load_fastest(const std::filesystem::path& file, const Device& device, const ModelOptions& options) {
  const Device libtorch_device = gpu_model_obstacle().empty() ? device : Device{};
  ProgramLoader loader(file, libtorch_device, options);
  const auto load_unplanned = [&] {
    try {
      return load_as_program(loader, libtorch_device, options);
    } catch (const RunFailure&) {
      if (options.output != OutputKind::objects || loader.is_told_size() || !loads_as_classifier(file)) throw;
      throw WrongElement(
          "torchclassify",
          "The model is a classifier, a reader of text or an embedding model, and finds no boxes. Use it "
          "with torchclassify.");
    }
  };
#if GSTTORCH_CUDA
  if (device.gpu && options.optimize && options.precision.value_or(Precision::fp16) == Precision::fp16) {
    if (std::optional<LoadedProgram> reference = load_reference(loader))
      return planned_on_gpu(std::move(*reference), device, load_unplanned);
  }
#endif
  return load_unplanned().model;
}

std::string describe_tensor(const TensorInfo& tensor) {
  return concat(tensor.name, " [", join(tensor.shape, ","), ']');
}

void log_loaded(const std::filesystem::path& file, const Model& model, const ModelOptions& options) {
  const NetworkInfo& network = model.network->info();
  std::vector<std::string> outputs;
  outputs.reserve(network.outputs.size());
  for (const TensorInfo& output : network.outputs) outputs.push_back(describe_tensor(output));
  const char* unplanned = options.optimize ? "in LibTorch" : "in LibTorch, as optimize=false asks";
  Log(LogTopic::model)
      .info("Loaded ", file, model.decoder.empty() ? "" : concat(" with the decoder ", model.decoder), ": layout ",
            model.task->info().layout, ", ", describe_tensor(network.input), " to ", join(outputs, " and "), ", on ",
            network.device.name(), " at ", name_of(network.precision), ", ",
            network.coverage.planned > 0 ? "as a plan" : unplanned);
}

}  // namespace

Error not_a_number_error(const Model& model) {
  const Precision precision = model.network->precision();
  const char* use_fp32 = model.network->is_compiled() ? "Export it with --precision fp32." : "Set precision=fp32.";
  return {Error::Kind::inference,
          concat("The model gives ", model.task->invalid_values(), " at ", name_of(precision), ". ",
                 precision == Precision::fp32 ? "Check its weights and export it again." : use_fp32)};
}

Precision preferred_precision(const Device& device) {
  return device.gpu ? Precision::fp16 : Precision::fp32;
}

Model load_model(const std::filesystem::path& file, const Device& device, const ModelOptions& options) {
  Model model = load_fastest(file, device, options);
  log_loaded(file, model, options);
  return model;
}

}  // namespace gsttorch
