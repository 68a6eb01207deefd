#include "apps/dataset/yolo.hpp"

#include <algorithm>
#include <cstddef>
#include <iomanip>

#include "apps/common/console.hpp"
#include "apps/dataset/layout.hpp"
#include "apps/media/partial_file.hpp"
#include "engine/core/text.hpp"

namespace gsttorch::app {
namespace {

void list_pictures(const LabelledInput& input, PartialFile& list) {
  read_labelled_frames(input.lines, [&](const LabelledFrame& frame) {
    list.write(concat("./", kImagesFolder, '/', input.names.file_name(frame.number), '\n'));
  });
}

// The held-out inputs are spread evenly. A video stays on one side, since its frames are alike.
void write_split(const DatasetDescription& dataset, int val_percent) {
  const std::size_t inputs = dataset.inputs.size();
  const std::size_t held_out = std::clamp<std::size_t>((inputs * val_percent + 50) / 100, 1, inputs - 1);
  PartialFile train(dataset.folder / "train.txt");
  PartialFile val(dataset.folder / "val.txt");
  for (std::size_t index = 0; index < inputs; ++index) {
    list_pictures(dataset.inputs[index], (index + 1) * held_out / inputs > index * held_out / inputs ? val : train);
  }
  train.commit();
  val.commit();
}

// Returns what data.yaml should name.
std::string all_pictures(const DatasetDescription& dataset) {
  if (!dataset.has_other_pictures) return kImagesFolder;
  PartialFile train(dataset.folder / "train.txt");
  for (const LabelledInput& input : dataset.inputs) list_pictures(input, train);
  train.commit();
  return "train.txt";
}

// Two numbers, as shares of the picture's width and height.
std::string as_shares(double x, double y, Size picture) {
  return concat(std::fixed, std::setprecision(6), ' ', x / picture.width, ' ', y / picture.height);
}

std::string as_shares(const Polygon& polygon, Size picture) {
  std::string text;
  for (const auto [x, y] : polygon) text += as_shares(x, y, picture);
  return text;
}

// What follows the class. It is empty for a mask without a pixel.
std::string yolo_geometry(const LabelledFrame& frame, const LabelledObject& object, LabelScheme::YoloTask task) {
  if (task == LabelScheme::YoloTask::segment) return as_shares(joined(frame.outlines(object)), frame.size);
  if (task == LabelScheme::YoloTask::obb) {
    return object.rotated ? as_shares(corners_within(*object.rotated, frame.size), frame.size) : "";
  }
  std::string text = as_shares(object.x + object.width / 2, object.y + object.height / 2, frame.size) +
                     as_shares(object.width, object.height, frame.size);
  if (task != LabelScheme::YoloTask::pose) return text;
  for (const Keypoint& point : object.keypoints) {
    text += frame.is_labelled(point) ? as_shares(point.position.x, point.position.y, frame.size) + " 2" : " 0 0 0";
  }
  return text;
}

std::string describe_keypoints(const KeypointSet& keypoints) {
  const std::string shape = concat("kpt_shape: [", keypoints.names.size(), ", 3]\n");
  if (!keypoints.mirrored.empty()) return concat(shape, "flip_idx: [", join(keypoints.mirrored, ", "), "]\n");
  return shape +
         "# To train on mirrored pictures too, add flip_idx: a list of what each keypoint becomes in a mirror.\n";
}

}  // namespace

std::string yolo_labels(const LabelledFrame& frame, const LabelScheme& scheme) {
  std::string text;
  for (const LabelledObject& object : frame.objects) {
    const std::string geometry = yolo_geometry(frame, object, scheme.yolo_task());
    if (!geometry.empty()) text += concat(scheme.class_id(object), geometry, '\n');
  }
  return text;
}

// Without `path`, Ultralytics looks beside the file, so the folder can be moved.
void write_yolo_description(const DatasetDescription& dataset, int val_percent) {
  std::string yaml = concat("# ", dataset.origin, '\n');
  if (val_percent > 0 && dataset.inputs.size() > 1) {
    write_split(dataset, val_percent);
    yaml += "train: train.txt\nval: val.txt\n";
  } else {
    if (val_percent > 0) warn("--val holds out whole inputs, and there is only one. It serves for validation too.");
    const std::string all = all_pictures(dataset);
    yaml += concat("train: ", all, "\nval: ", all, " # The training pictures. --val holds some out.\n");
  }
  if (dataset.scheme.yolo_task() == LabelScheme::YoloTask::pose)
    yaml += describe_keypoints(dataset.scheme.keypoints_of(0));
  yaml += "names:\n";
  // Quotes keep a name such as "no" or "1.0" a text.
  for (std::size_t id = 0; id < dataset.classes.size(); ++id)
    yaml += concat("  ", id, ": ", std::quoted(dataset.classes[id]), '\n');
  write_whole_file(dataset.folder / "data.yaml", yaml);
  write_whole_file(dataset.folder / "classes.txt", join(dataset.classes, "\n") + '\n');
}

}  // namespace gsttorch::app
