// What a line of JSON gives a training set.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "apps/dataset/polygons.hpp"
#include "apps/detect/answers.hpp"
#include "engine/core/detection.hpp"
#include "engine/core/orientation.hpp"
#include "engine/core/run_length.hpp"

namespace gsttorch::app {

// Its geometry is in pixels of the upright picture, except for the mask. Its box lies inside the picture.
struct LabelledObject {
  std::uint64_t id = 0;
  int class_id = 0;
  std::string label;
  double confidence = 0;
  double x = 0;
  double y = 0;
  double width = 0;
  double height = 0;
  bool has_parent = false;
  std::optional<RunLengths> mask;
  std::vector<Keypoint> keypoints;
  std::optional<RotatedBox> rotated;
  std::vector<Answer> answers;
};

struct LabelledFrame {
  std::uint64_t number = 0;
  Orientation orientation;  // Of the stored frame.
  Size size;                // Upright.
  std::vector<LabelledObject> objects;
  // False if a model left out a tile or a crop. The objects there have no labels, and would train as background.
  bool is_complete = true;

  // The parts of an object's mask. There are none if it has no mask, or an empty one.
  std::vector<Polygon> outlines(const LabelledObject& object) const;
  // A keypoint that the model doubts, or that lies outside the picture, gets no label.
  bool is_labelled(const Keypoint& point) const;
};

// A frame that the model skipped gives nothing, and a box that the tracker predicted is left out.
std::optional<LabelledFrame> labelled_frame(std::string_view line);

struct FrameCounts {
  std::optional<std::uint64_t> first_complete;  // Its number.
  std::uint64_t incomplete = 0;
};

FrameCounts count_labelled_frames(const std::filesystem::path& lines);

// It gives only the complete frames, which are those of the training set.
void read_labelled_frames(const std::filesystem::path& lines, const std::function<void(const LabelledFrame&)>& take);

}  // namespace gsttorch::app
