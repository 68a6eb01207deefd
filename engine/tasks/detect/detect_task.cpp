#include "engine/tasks/detect/detect_task.hpp"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "engine/core/error.hpp"
#include "engine/core/text.hpp"
#include "engine/labels/labels_file.hpp"
#include "engine/tasks/detect/builtin_selection.hpp"
#include "engine/tasks/detect/decoders.hpp"
#include "engine/tasks/detect/difference.hpp"
#include "engine/tasks/detect/families.hpp"
#include "engine/tasks/detect/options.hpp"

namespace gsttorch {
namespace {

class DetectTask final : public Task {
 public:
  DetectTask(TaskInfo info, const OutputMapping& mapping, BuiltinSelection builtin, float default_iou)
      : info_(std::move(info)), mapping_(mapping), builtin_(std::move(builtin)), default_iou_(default_iou) {}

  const TaskInfo& info() const override { return info_; }

  std::shared_ptr<const TaskConfig> configure(const std::any& options,
                                              const std::vector<std::string>& labels) const override {
    const auto* given = std::any_cast<DetectOptions>(&options);
    if (given == nullptr && options.has_value())
      throw Error(Error::Kind::bad_setting, "The model is a detector. Use it with torchdetect.");
    DetectOptions chosen = given != nullptr ? *given : DetectOptions();
    if (!chosen.iou_is_given && chosen.limits.iou_threshold == BoxLimits{}.iou_threshold)
      chosen.limits.iou_threshold = given != nullptr && builtin_.nms_on_request ? 1.0F : default_iou_;
    if (chosen.threshold_is_default)
      chosen.limits.threshold = info_.default_threshold.value_or(chosen.limits.threshold);

    auto config = std::make_shared<DetectConfig>();
    config->filter.wanted = chosen.classes.mask(labels);
    config->vocabulary = std::make_shared<const Vocabulary>(Vocabulary{labels, config->filter.wanted});
    if (given != nullptr) builtin_.admit(chosen.limits.threshold);
    config->filter.limits = chosen.limits;
    config->reported = std::min(chosen.limits.max_detections, kMaxDetections);
    // One box more than is kept gets selected, which shows whether any was left out.
    config->filter.limits.max_detections = chosen.keep_surplus ? kMaxSelected : config->reported + 1;
    config->model_caps_boxes = builtin_.caps_boxes;
    config->most_per_class = builtin_.most_per_class;
    return config;
  }

  std::unique_ptr<Decoder<Space::host>> make_cpu_decoder() const override { return make_cpu_box_decoder(mapping_); }

#if GSTTORCH_CUDA
  std::unique_ptr<Decoder<Space::device>> make_gpu_decoder(int max_batch, StreamHandle stream) const override {
    return make_gpu_box_decoder(mapping_, max_batch, stream);
  }
#endif

  void finish(BatchSlot& slot) const override { write_objects(mapping_, slot); }

  double difference(const std::vector<PlainTensor>& found, const std::vector<PlainTensor>& expected) const override {
    return detection_difference(mapping_, found, expected);
  }

  bool is_padding(const std::vector<PlainTensor>& outputs) const override {
    if (mapping_.format.scoring != Scoring::given) return false;
    const TableLocation& scores = mapping_.scores;
    for (int row = 0; row < mapping_.format.candidates; ++row) {
      if (outputs[scores.output].values[scores.offset + row * scores.row_stride] > 0) return false;
    }
    return true;
  }

  std::string invalid_values() const override {
    if (mapping_.format.scoring != Scoring::given) return Task::invalid_values();
    return concat(Task::invalid_values(), ", or a class id past ", mapping_.format.classes - 1, ',');
  }

 private:
  TaskInfo info_;
  OutputMapping mapping_;
  BuiltinSelection builtin_;
  float default_iou_;
};

DetectMetadata metadata_of_outputs(const TaskRequest& request) {
  if (request.decoder == nullptr) {
    DetectMetadata metadata = read_detect_metadata(request.description);
    if (metadata.needs_decoder && request.layout.empty())
      throw Error(Error::Kind::bad_setting,
                  "The model was described together with a decoder. Set decoder= to that file.");
    return metadata;
  }
  DetectMetadata metadata = read_detect_metadata(*request.decoder);
  if (const DetectMetadata model = read_detect_metadata(request.description); model.needs_decoder) {
    if (metadata.layouts.empty()) metadata.layouts = model.layouts;
    if (model.default_threshold) metadata.default_threshold = model.default_threshold;
    metadata.max_iou = std::min(metadata.max_iou, model.max_iou);
  }
  return metadata;
}

std::vector<std::string> candidate_layouts(const TaskRequest& request, const DetectMetadata& metadata) {
  return request.layout.empty() ? metadata.layouts : std::vector{std::string(request.layout)};
}

// The family that decides the input, if that is known before a run. A decoder's layout says less of it than the
// model's own metadata does.
const Layout* family_of_input(const TaskRequest& request) {
  std::vector<std::string> layouts;
  if (request.decoder != nullptr) layouts = read_detect_metadata(request.description).layouts;
  if (layouts.empty()) layouts = candidate_layouts(request, metadata_of_outputs(request));
  return layouts.empty() ? nullptr : &layout_named(layouts.front());
}

InputHints detection_hints(const TaskRequest& request) {
  const Layout* family = family_of_input(request);
  const bool is_a_script = family == &kTorchvision && request.input_names.empty();
  InputHints hints = family != nullptr ? InputHints{family->preprocessing, is_a_script} : InputHints{};
  // DETR and its heirs with a mask are trained on larger pictures.
  if (std::ranges::count(request.input_names, "pixel_mask") > 0) hints.size = Size{800, 608};
  return hints;
}

ProbeOutputs probe_of(const TaskRequest& request, const ProbeRun& run, const DetectMetadata& metadata) {
  return {.outputs = run.outputs,
          .input = run.input,
          .named_classes = static_cast<int>(request.description.labels.size()),
          .stated = metadata.extras,
          .in_file_order = run.in_file_order,
          .input_names = request.input_names,
          .decoder = request.decoder_path,
          .traits = traits_of(run.program)};
}

Preprocessing default_preprocessing(const TaskRequest& request, const Preprocessing& of_layout) {
  const bool model_says = request.decoder != nullptr && !read_detect_metadata(request.description).layouts.empty();
  return model_says ? detection_hints(request).preprocessing : of_layout;
}

std::vector<std::string> labels_for(const TaskRequest& request, const Layout& layout, int classes) {
  const std::vector<std::string>& named = request.description.labels;
  if (std::cmp_equal(named.size(), classes)) return named;
  if (request.decoder != nullptr && !request.decoder->labels.empty()) {
    throw Error(Error::Kind::bad_file, concat("The decoder ", std::filesystem::path(request.decoder_path), " names ",
                                              named.size(), " classes, but returns ", classes, " when read as ",
                                              layout.name, ". Correct its labels or its layout."));
  }
  if (classes == 1 && !layout.label.empty()) return {std::string(layout.label)};
  return {};
}

const char* task_name(const Layout& layout, const OutputMapping& mapping) {
  if (mapping.format.is_rotated) return "obb";
  if (mapping.extras.format.has_masks()) return "segment";
  // A detector of faces or plates gives landmarks.
  return mapping.extras.format.keypoints > 0 && layout.label.empty() ? "pose" : "detect";
}

ExtrasRounding extras_rounding(const Layout& layout, const DetectMetadata& metadata, const ExtrasMapping& extras) {
  const MaskForm form = extras.format.mask_form;
  if (form == MaskForm::in_box && (&layout == &kTorchvision || metadata.from_our_exporter))
    return ExtrasRounding::torchvision;
  // Its extras lie in the rows of its first output.
  const bool is_ultralytics = (&layout == &kYoloV8 || &layout == &kYoloV8Transposed || &layout == &kEndToEnd) &&
                              extras.masks.output == 0 && extras.keypoints.output == 0;
  return is_ultralytics && extras.format.has_any() ? ExtrasRounding::ultralytics : ExtrasRounding::none;
}

// Empty if the model gives all that its file promises, and nothing that is left unread.
std::string extras_warning(const TaskRequest& request, const ProbeRun& run, const DetectMetadata& metadata,
                           const OutputMapping& mapping) {
  if (mapping.has_unread_values) {
    return "The model gives further values for each box, which cannot be told to be masks, keypoints or an angle. Only "
           "its boxes are attached. Export it again with its metadata, or set decoder= as docs/decoders.md shows.";
  }
  if (metadata.extras.kind != StatedExtras::Kind::unknown && !mapping.format.is_rotated &&
      !mapping.extras.format.has_any()) {
    return concat("The file names the task \"", request.description.task, "\", but its model gives only boxes. ",
                  "Export it again to get the rest.");
  }
  for (int output = 0; request.decoder != nullptr && output < std::ssize(run.outputs); ++output) {
    if (mapping.reads(output)) continue;
    return concat("The decoder's result [", join(run.outputs[output].shape, ","),
                  "] is not used. docs/decoders.md lists the shapes of masks and keypoints.");
  }
  return {};
}

std::shared_ptr<const Task> make_detect_task(const TaskRequest& request, const ProbeRun& run, const Layout& layout,
                                             OutputMapping mapping, const Preprocessing& preprocessing) {
  const DetectMetadata metadata = metadata_of_outputs(request);
  const std::vector<std::string> labels = labels_for(request, layout, mapping.format.classes);
  TaskInfo info{.layout = std::string(layout.name),
                .preprocessing = default_preprocessing(request, preprocessing),
                .outputs = mapping.outputs_used(),
                .labels = one_for_each_class(labels, mapping.format.classes),
                .counts_classes = mapping.format.scoring != Scoring::given || !labels.empty(),
                .default_threshold = metadata.default_threshold,
                .task = task_name(layout, mapping),
                .keypoints = mapping.extras.format.keypoints};
  mapping.extras.rounding = extras_rounding(layout, metadata, mapping.extras);
  BuiltinSelection builtin = find_builtin_selection(run, layout, metadata, mapping);
  if (!builtin.warning.empty()) info.warnings.push_back(builtin.warning);
  if (std::string warning = extras_warning(request, run, metadata, mapping); !warning.empty())
    info.warnings.push_back(std::move(warning));
  return std::make_shared<DetectTask>(std::move(info), mapping, std::move(builtin), layout.iou_threshold);
}

std::shared_ptr<const Task> match_detection(const TaskRequest& request, const ProbeRun& run) {
  const DetectMetadata metadata = metadata_of_outputs(request);
  const auto [layout, mapping] = match_layout(candidate_layouts(request, metadata), probe_of(request, run, metadata));
  return make_detect_task(request, run, *layout, mapping, layout->preprocessing);
}

std::optional<Head> find_detection_head(const TaskRequest& request, const ProbeRun& run) {
  const DetectMetadata metadata = metadata_of_outputs(request);
  auto found = match_head(candidate_layouts(request, metadata), probe_of(request, run, metadata));
  if (!found) return std::nullopt;
  const Layout* layout = found->first;
  const Preprocessing preprocessing = found->second.preprocessing.value_or(layout->preprocessing);
  const auto match = [=, read = found->second.read](const TaskRequest& same, const ProbeRun& with_head) {
    const OutputMapping mapping = read_head_results(*layout, read, probe_of(same, with_head, metadata));
    return make_detect_task(same, with_head, *layout, mapping, preprocessing);
  };
  return Head{std::move(found->second.function), default_preprocessing(request, preprocessing), match};
}

}  // namespace

TaskType detect_task_type() {
  return {"detect", [](const TaskRequest& /*request*/) { return true; }, detection_hints, match_detection,
          find_detection_head};
}

}  // namespace gsttorch
