#include "engine/model/program_loader.hpp"

#include <algorithm>
#include <exception>
#include <limits>
#include <utility>
#include <vector>

#include "engine/backends/libtorch/backend.hpp"
#include "engine/backends/libtorch/outputs.hpp"
#include "engine/backends/libtorch/run_failure.hpp"
#include "engine/core/log.hpp"
#include "engine/core/text.hpp"
#include "engine/model/importing/picture_input.hpp"
#include "engine/model/model_input.hpp"
#include "engine/model/output_difference.hpp"
#include "engine/model/torchscript/torchscript.hpp"
#include "engine/tasks/classify/input_habits.hpp"
#include "engine/tasks/task_registry.hpp"

namespace gsttorch {
namespace {

Description describe_file(const ModelFile& file) {
  Description description = describe(file.metadata);
  if (file.package) {
    const PackageInput& input = file.package->input;
    description.channels = input.channels;
    description.any_size = !input.width.is_fixed() || !input.height.is_fixed();
    if (!description.any_size) description.input = {input.width.max, input.height.max};
  } else if (file.network) {
    describe_inputs(file.path, *file.network, description);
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

std::optional<DecoderFile> open_decoder(const ModelOptions& options) {
  return options.decoder.empty() ? std::nullopt : std::optional(DecoderFile(options.decoder));
}

// The decoder says what the outputs mean. It may also say how to prepare the input, if the model does not.
Description with_decoder(Description model, const std::optional<DecoderFile>& decoder) {
  if (!decoder) return model;
  const Description& own = decoder->description();
  model.task = own.task;
  model.side_files.insert(model.side_files.end(), own.side_files.begin(), own.side_files.end());
  if (!own.labels.empty()) model.labels = own.labels;
  if (!model.preprocessing) model.preprocessing = own.preprocessing;
  if (!model.input && own.exporter == Exporter::gst_torch) model.input = own.input;
  return model;
}

std::vector<PlainTensor> values_for_task(std::span<const NamedOutput> outputs) {
  std::vector<PlainTensor> values;
  values.reserve(outputs.size());
  for (const NamedOutput* output : in_task_order(outputs)) values.push_back({output->shape, output->values});
  return values;
}

std::vector<TensorInfo> outputs_read_by(const Task& task, std::span<const NamedOutput> outputs) {
  const std::vector<const NamedOutput*> ordered = in_task_order(outputs);
  std::vector<TensorInfo> read;
  for (int i = 0; i < task.info().outputs; ++i) {
    const NamedOutput& output = *ordered.at(i);
    if (!output.has_batch()) {
      throw Error(Error::Kind::bad_file,
                  concat("The model gives [", join(output.shape, ","), "] for one picture. Export it ",
                         "with the batch as the first dimension of each output."));
    }
    read.push_back({output.name, output.shape});
  }
  return read;
}

}  // namespace

ProgramLoader::ProgramLoader(const std::filesystem::path& path, const Device& device, const ModelOptions& options)
    : source_(path),
      decoder_(open_decoder(options)),
      device_(device),
      options_(options),
      input_names_(source_.input_names()),
      description_(with_decoder(describe_file(file()), decoder_)),
      layout_(options.layout),
      min_batch_(file().network ? std::max(1, description_.traced_batch) : 1),
      task_type_(find_task(task_request())),
      hints_(task_type_.input_hints(task_request())) {
  Log(LogTopic::model)
      .info(path, " is ", name_of(file().format), ", with ", name_of(description_.exporter), " metadata and ",
            description_.labels.size(), " labels. Its task is ", task_type_.name);
  if (const std::optional<Package>& package = file().package) {
    require_usable_package(path, *package, device, options.precision);
    min_batch_ = package->input.batch.min;
  }
  input_ = choose_input_size(file(), description_, options, hints_.size);
  guessed_sizes_ = guess_sizes();
  if (!can_be_planned())
    Log(LogTopic::model).info("No plan, since compiled packages and torchvision's detectors have none");
}

std::optional<Precision> ProgramLoader::fixed_precision() const {
  const std::optional<Package>& package = file().package;
  return package ? package->input.precision : options_.precision;
}

bool ProgramLoader::can_be_planned() const {
  return !file().package && !hints_.loops_over_images;
}

TaskRequest ProgramLoader::task_request() const {
  return {description_, layout_,        decoder_ ? &decoder_->description() : nullptr, options_.decoder.native(),
          input_names_, options_.output};
}

std::vector<Size> ProgramLoader::guess_sizes() const {
  if (options_.output == OutputKind::objects || options_.input_size || file().package) return {};
  const OutputKind wanted = options_.output == OutputKind::attribute
                                ? stated_output(description_).value_or(options_.output)
                                : options_.output;
  if (!description_.input) return usual_classifier_sizes(wanted, {});
  const bool may_be_open = file().network && description_.exporter == Exporter::unknown;
  const std::optional<Size> fixed = may_be_open ? open_input_size(*file().network) : std::nullopt;
  return fixed ? usual_classifier_sizes(wanted, *fixed) : std::vector<Size>();
}

LoadedProgram ProgramLoader::load_at_a_size(const Mode& mode) {
  std::exception_ptr failure;
  if (!guessed_sizes_.empty()) description_.input.reset();
  for (const Size size : guessed_sizes_) {
    input_ = size;
    try {
      LoadedProgram loaded = load_adapting(mode);
      if (guessed_sizes_.size() > 1 && !has_usual_classifier_size(loaded.model)) continue;
      guessed_sizes_.clear();
      return loaded;
    } catch (const UnsuitableModel&) {
      throw;
    } catch (const Error& error) {
      if (error.kind() == Error::Kind::device || decoder_is_appended_) throw;
      if (!failure) failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
  return load_adapting(mode);
}

LoadedProgram ProgramLoader::load_adapting(const Mode& mode) {
  try {
    return load_once(mode, min_batch_);
  } catch (const Error& error) {
    if (file().package || error.kind() == Error::Kind::device) throw;
    Log(LogTopic::model).debug("The load failed: ", error.what());
    if (adapt_to(error)) return load_adapting(mode);
    if (std::optional<LoadedProgram> padded = search_batch_size(mode, error)) return std::move(*padded);
    const bool other_size = description_.input.value_or(input_) != input_;
    if (error.kind() == Error::Kind::inference && mode.precision == Precision::fp32 && other_size)
      throw input_size_error(input_, description_, error.what());
    throw;
  }
}

// Returns whether another try is worthwhile. Each change is made only once.
bool ProgramLoader::adapt_to(const Error& error) {
  if (failure_reason(error) == FailureReason::needs_contiguous_input && channels_last_) {
    channels_last_ = false;
  } else if (failure_reason(error) == FailureReason::needs_one_channel && description_.channels == 0) {
    description_.channels = 1;
  } else if (description_.traced_batch > min_batch_) {
    min_batch_ = description_.traced_batch;
  } else {
    return false;
  }
  return true;
}

// A trace that was frozen or saved again no longer states its batch size.
std::optional<LoadedProgram> ProgramLoader::search_batch_size(const Mode& mode, const Error& error) {
  if (description_.traced_batch != 0 || !options_.input_size || failure_reason(error) != FailureReason::fixed_batch)
    return std::nullopt;
  for (const int batch : {2, 4, 8, 16}) {
    try {
      return load_once(mode, batch);
    } catch (const Error& failure) {
      Log(LogTopic::model).debug("The load failed: ", failure.what());  // The caller reports the first failure.
    }
  }
  return std::nullopt;
}

LoadedProgram ProgramLoader::load_once(const Mode& mode, int min_batch) {
  while (true) {
    const std::shared_ptr<const Program> program =
        source_.program_for(target_for(mode, min_batch), description_.pytorch);
    const std::vector<NamedOutput> outputs = probe_outputs(*program);
    const std::vector<PlainTensor> values = values_for_task(outputs);
    const ProbeRun run{*program, input_, values, outputs};
    if (append_decoder(outputs) || append_head(run, mode.precision)) continue;

    const std::shared_ptr<const Task> task =
        head_ ? head_->match(task_request(), run) : task_type_.match(task_request(), run);
    const TaskInfo& info = task->info();
    const Model model{choose_preprocessing(info.preprocessing, description_, options_),
                      task,
                      make_program_network(program, {.device = mode.device,
                                                     .precision = mode.precision,
                                                     .input = {"images", {1, 3, input_.height, input_.width}},
                                                     .outputs = outputs_read_by(*task, outputs),
                                                     .batch = batch_range(min_batch),
                                                     .is_compiled = file().package.has_value()}),
                      info.warnings,
                      description_,
                      file().format,
                      options_.decoder};
    for (int i = 0; i < info.outputs; ++i) {
      if (!all_finite(values[i].values)) throw not_a_number_error(model);
    }
    if (!adopt_pixel_scale(info)) return {model, program};
  }
}

Target ProgramLoader::target_for(const Mode& mode, int min_batch) const {
  const Preprocessing assumed = choose_preprocessing(hints_.preprocessing, description_, options_);
  Log(LogTopic::model)
      .debug("Loading for ", mode.device.name(), " at ", name_of(mode.precision), ", with a ", to_string(input_),
             assumed.grey ? " grey" : " colour", channels_last_ ? " NHWC" : " NCHW", " input and batches of at least ",
             min_batch);
  return {mode.device, mode.precision, input_, assumed, min_batch, mode.optimize && channels_last_, channels_last_};
}

// This and the next two return whether they have changed the program, which they do only once.
bool ProgramLoader::append_decoder(std::span<const NamedOutput> outputs) {
  if (!decoder_ || decoder_is_appended_) return false;
  source_.append(decoder_->tail_for(outputs));
  decoder_is_appended_ = true;
  Log(LogTopic::model).info("The decoder ", options_.decoder, " takes ", describe_shapes(outputs));
  return true;
}

bool ProgramLoader::append_head(const ProbeRun& run, Precision precision) {
  if (head_ || task_type_.find_head == nullptr) return false;
  std::optional<Head> head = task_type_.find_head(task_request(), run);
  if (!head) return false;
  // A head that was chosen by such values could be the wrong one, and would stay after a fallback to fp32.
  if (precision != Precision::fp32 && !std::ranges::all_of(run.outputs, all_finite, &PlainTensor::values)) {
    throw Error(Error::Kind::inference,
                concat("The model gives NaN or infinity at ", name_of(precision), ". Run it at fp32."));
  }
  source_.append(trace_tail(head->function, run.in_file_order));
  hints_.preprocessing = head->preprocessing;
  head_ = std::move(head);
  Log(LogTopic::model).info("A built-in head takes ", describe_shapes(run.in_file_order));
  return true;
}

// The outputs may reveal a family with another pixel scale, and the sample images must have that scale.
bool ProgramLoader::adopt_pixel_scale(const TaskInfo& info) {
  const bool is_same = info.preprocessing.normalisation.deviation == hints_.preprocessing.normalisation.deviation;
  if (is_same || !layout_.empty() || info.layout.empty()) return false;
  layout_ = info.layout;
  hints_.preprocessing = info.preprocessing;
  return true;
}

BatchRange ProgramLoader::batch_range(int min_batch) const {
  constexpr int kAny = std::numeric_limits<int>::max();
  if (const std::optional<Package>& package = file().package)
    return {min_batch, package->input.batch.max, package->input.batch.max};
  if (min_batch > 1) return {min_batch, min_batch, min_batch};
  if (file().network) return {1, kAny, kAny};  // The import has batched it.
  if (hints_.loops_over_images && description_.traced_batch == 0) return {1, kAny, kAny};
  return {1, kAny, std::max(1, description_.traced_batch)};
}

}  // namespace gsttorch
