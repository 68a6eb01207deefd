#include "apps/dataset/coco.hpp"

#include <cmath>
#include <cstdint>
#include <nlohmann/json.hpp>

#include "apps/dataset/labelled_frame.hpp"
#include "apps/dataset/layout.hpp"
#include "apps/media/partial_file.hpp"
#include "engine/core/text.hpp"

namespace gsttorch::app {
namespace {

using CocoJson = nlohmann::ordered_json;

// pycocotools reads the file in the locale's encoding, so it is kept to ASCII.
std::string ascii_json(const CocoJson& json) {
  return json.dump(-1, ' ', true, CocoJson::error_handler_t::replace);
}

// CVAT takes the category 0 for "no label".
std::int64_t category_id(std::int64_t class_id) {
  return class_id + 1;
}

double to_hundredths(double pixels) {
  return std::round(pixels * 100) / 100;
}

// One of the file's lists, with an entry on each line.
class CocoList {
 public:
  CocoList(PartialFile& file, const char* key) : file_(file) { file_.write(concat(",\n\"", key, "\":[")); }

  std::int64_t next_id() const { return entries_ + 1; }
  void add(const CocoJson& entry) { file_.write((entries_++ == 0 ? "\n" : ",\n") + ascii_json(entry)); }
  void close() { file_.write("\n]"); }

 private:
  PartialFile& file_;
  std::int64_t entries_ = 0;
};

void write_categories(PartialFile& file, const DatasetDescription& dataset) {
  CocoList categories(file, "categories");
  std::int64_t class_id = 0;
  for (const std::string& name : dataset.classes) {
    KeypointSet keypoints = dataset.scheme.keypoints_of(class_id);
    CocoJson category{{"id", category_id(class_id++)}, {"name", name}, {"supercategory", ""}};
    for (auto& [from, to] : keypoints.limbs) {  // COCO counts them from 1.
      ++from;
      ++to;
    }
    if (!keypoints.names.empty()) category.update({{"keypoints", keypoints.names}, {"skeleton", keypoints.limbs}});
    categories.add(category);
  }
  categories.close();
}

void write_images(PartialFile& file, const DatasetDescription& dataset) {
  CocoList images(file, "images");
  for (const LabelledInput& input : dataset.inputs) {
    read_labelled_frames(input.lines, [&](const LabelledFrame& frame) {
      images.add({{"id", images.next_id()},
                  {"file_name", input.names.file_name(frame.number)},
                  {"width", frame.size.width},
                  {"height", frame.size.height}});
    });
  }
  images.close();
}

// A rotated box becomes a polygon, as in the COCO form of DOTA.
void add_segmentation(CocoJson& annotation, const LabelledFrame& frame, const LabelledObject& object) {
  std::vector<Polygon> parts = frame.outlines(object);
  if (object.rotated) parts = {corners_within(*object.rotated, frame.size)};
  double area = 0;
  for (const Polygon& part : parts) {
    CocoJson& numbers = annotation["segmentation"].emplace_back(CocoJson::array());
    for (const auto [x, y] : part) numbers.insert(numbers.end(), {to_hundredths(x), to_hundredths(y)});
    area += std::abs(signed_area(part));
  }
  if (!parts.empty()) annotation["area"] = to_hundredths(area);
}

void add_keypoints(CocoJson& annotation, const LabelledFrame& frame, const LabelledObject& object) {
  constexpr int kVisible = 2;
  CocoJson numbers = CocoJson::array();
  int labelled = 0;
  for (const Keypoint& point : object.keypoints) {
    if (frame.is_labelled(point)) {
      numbers.insert(numbers.end(), {to_hundredths(point.position.x), to_hundredths(point.position.y), kVisible});
      ++labelled;
    } else {
      numbers.insert(numbers.end(), {0, 0, 0});
    }
  }
  if (!numbers.empty()) annotation.update({{"keypoints", numbers}, {"num_keypoints", labelled}});
}

void write_annotations(PartialFile& file, const DatasetDescription& dataset) {
  CocoList annotations(file, "annotations");
  std::int64_t image_id = 0;
  const auto add_frame = [&](const LabelledFrame& frame) {
    ++image_id;
    for (const LabelledObject& object : frame.objects) {
      if (object.mask && object.mask->counts.size() < 2) continue;  // pycocotools fails on an empty outline.
      CocoJson annotation{{"id", annotations.next_id()},
                          {"image_id", image_id},
                          {"category_id", category_id(dataset.scheme.class_id(object))},
                          {"bbox",
                           {to_hundredths(object.x), to_hundredths(object.y), to_hundredths(object.width),
                            to_hundredths(object.height)}},
                          {"area", to_hundredths(object.width * object.height)},
                          {"iscrowd", 0},
                          {"segmentation", CocoJson::array()},
                          {"score", object.confidence}};
      add_segmentation(annotation, frame, object);
      add_keypoints(annotation, frame, object);
      for (const Answer& answer : object.answers) annotation["attributes"][answer.attribute] = answer.text;
      annotations.add(annotation);
    }
  };
  for (const LabelledInput& input : dataset.inputs) read_labelled_frames(input.lines, add_frame);
  annotations.close();
}

}  // namespace

void write_coco(const DatasetDescription& dataset) {
  PartialFile file(dataset.folder / kCocoFile);
  file.write(concat("{\"info\":", ascii_json({{"description", dataset.origin}}), ",\n\"licenses\":[]"));
  write_categories(file, dataset);
  write_images(file, dataset);
  write_annotations(file, dataset);
  file.write("}\n");
  file.commit();
}

}  // namespace gsttorch::app
