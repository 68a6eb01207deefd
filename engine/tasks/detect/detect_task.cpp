#include "engine/tasks/detect/detect_task.hpp"

#include <algorithm>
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
  DetectTask(TaskInfo info, const OutputMapping& mapping, BuiltinSelection builtin)
      : info_(std::move(info)), mapping_(mapping), builtin_(std::move(builtin)) {}

  const TaskInfo& info() const override { return info_; }

  std::shared_ptr<const TaskConfig> configure(const std::any& options,
                                              const std::vector<std::string>& labels) const override {
    const auto* given = std::any_cast<DetectOptions>(&options);
    if (given == nullptr && options.has_value())
      throw Error(Error::Kind::bad_setting, "The model is a detector. Use it with torchdetect.");
    const DetectOptions chosen = given != nullptr ? *given : DetectOptions();

    auto config = std::make_shared<DetectConfig>();
    config->filter.wanted = chosen.classes.mask(labels);
    config->vocabulary = std::make_shared<const Vocabulary>(Vocabulary{labels, config->filter.wanted});
    config->filter.limits = given != nullptr ? builtin_.apply(chosen.limits) : chosen.limits;
    config->reported = std::min(chosen.limits.max_detections, kMaxDetections);
    // One box more than is kept gets selected, which shows whether any was left out.
    config->filter.limits.max_detections = chosen.keep_surplus ? kMaxSelected : config->reported + 1;
    config->model_caps_boxes = builtin_.caps_boxes;
    return config;
  }

  std::unique_ptr<Decoder<Space::host>> make_cpu_decoder() const override { return make_cpu_box_decoder(mapping_); }

#if GSTTORCH_CUDA
  std::unique_ptr<Decoder<Space::device>> make_gpu_decoder(int max_batch, StreamHandle stream) const override {
    return make_gpu_box_decoder(mapping_, max_batch, stream);
  }
#endif

  void finish(BatchSlot& slot) const override { write_objects(slot); }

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
};

std::vector<std::string> candidate_layouts(const TaskRequest& request, const DetectMetadata& metadata) {
  return request.layout.empty() ? metadata.layouts : std::vector{std::string(request.layout)};
}

InputHints detection_hints(const TaskRequest& request) {
  const std::vector<std::string> layouts = candidate_layouts(request, read_detect_metadata(request.description));
  if (layouts.empty()) return {};
  const Layout& likeliest = layout_named(layouts.front());
  return {likeliest.preprocessing, &likeliest == &kTorchvision};
}

std::shared_ptr<const Task> match_detection(const TaskRequest& request, const ProbeRun& run) {
  const DetectMetadata metadata = read_detect_metadata(request.description);
  const std::vector<std::string>& labels = request.description.labels;
  auto [layout, mapping] = match_layout(candidate_layouts(request, metadata),
                                        {run.outputs, run.input, static_cast<int>(labels.size()), metadata.has_extras});
  TaskInfo info{.layout = std::string(layout->name),
                .preprocessing = layout->preprocessing,
                .outputs = mapping.outputs_used(),
                .labels = one_for_each_class(labels, mapping.format.classes),
                .counts_classes = mapping.format.scoring != Scoring::given || !labels.empty()};
  BuiltinSelection builtin = find_builtin_selection(run, *layout, metadata, mapping);
  if (!builtin.warning.empty()) info.warnings.push_back(builtin.warning);
  if (mapping.has_extras || metadata.has_extras) {
    info.warnings.emplace_back(
        "The model also gives masks or keypoints. They are unused: only its boxes are attached.");
  }
  return std::make_shared<DetectTask>(std::move(info), mapping, std::move(builtin));
}

}  // namespace

TaskType detect_task_type() {
  return {"detect", [](const TaskRequest& /*request*/) { return true; }, detection_hints, match_detection};
}

}  // namespace gsttorch
