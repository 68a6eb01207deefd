#include "apps/dataset/command_line.hpp"

#include <CLI/CLI.hpp>

#include "apps/dataset/training_data.hpp"

namespace gsttorch::app {

std::shared_ptr<Extension> add_dataset_options(CLI::App& parser) {
  constexpr const char* kGroup = "Training data";
  auto extension = std::make_shared<TrainingData>();
  DatasetOptions& options = extension->options();
  const auto add = [&](const char* name, bool& flag, const char* meaning) {
    return parser.add_flag(name, flag, meaning)->needs(parser.get_option("--out"))->group(kGroup);
  };
  add("--crops", options.crops, "Save each object as a picture, in FOLDER/crops/CLASS");
  add("--coco", options.coco, "Save the pictures with labels in COCO's form, in FOLDER/dataset");
  CLI::Option* yolo = add("--yolo", options.yolo, "Save the pictures with labels in YOLO's form, in FOLDER/dataset");
  parser.add_option("--val", options.val_percent, "Hold out this share of the inputs for YOLO's validation")
      ->type_name("PERCENT")
      ->check(CLI::Range(1, 99).description(""))
      ->needs(yolo)
      ->group(kGroup);
  parser.add_option("--yolo-task", options.yolo_task, "What YOLO's labels are to train")
      ->type_name("TASK")
      ->check(CLI::IsMember({"detect", "segment", "pose", "obb"}))
      ->default_str("the model's own task")
      ->needs(yolo)
      ->group(kGroup);
  return extension;
}

}  // namespace gsttorch::app
