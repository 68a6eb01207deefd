// Objects with masks, keypoints and attributes, and ways to compare them.
#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "engine/core/detection.hpp"

namespace gsttorch::test {

// A right triangle in the top left of the area. No mirror or turn gives the same pixels, since its sides differ.
inline Mask triangle_mask(const Box& area, Size cells = {12, 10}) {
  MaskGrid grid{cells};
  for (int row = 0; row < cells.height; ++row) {
    for (int column = 0; column < cells.width; ++column) {
      const int inside = 61 - 60 * (2 * column + 1) / (2 * cells.width) - 100 * (2 * row + 1) / (2 * cells.height);
      grid.values.push_back(static_cast<std::int8_t>(inside));
    }
  }
  return {std::make_shared<const MaskGrid>(std::move(grid)), area};
}

inline bool covers(const Detection& object, Position point) {
  const Box& box = object.box;
  return object.mask && point.x >= box.left && point.x < box.right && point.y >= box.top && point.y < box.bottom &&
         object.mask->at(point.x, point.y) > 0;
}

inline Position centre_of_pixel(int x, int y) {
  return {static_cast<float>(x) + 0.5F, static_cast<float>(y) + 0.5F};
}

// The overlap of two sets of pixels as a share of their union. Each set is a test of a pixel's centre.
template <class First, class Second>
double pixel_iou(Size frame, const First& first, const Second& second) {
  int both = 0;
  int either = 0;
  for (int y = 0; y < frame.height; ++y) {
    for (int x = 0; x < frame.width; ++x) {
      const int count = (first(centre_of_pixel(x, y)) ? 1 : 0) + (second(centre_of_pixel(x, y)) ? 1 : 0);
      both += count / 2;
      either += count > 0 ? 1 : 0;
    }
  }
  return either > 0 ? static_cast<double>(both) / either : 0;
}

inline Attribute class_attribute(std::string name, std::string label, int class_id) {
  return {.name = std::move(name), .label = std::move(label), .confidence = 0.75F, .class_id = class_id};
}

inline Attribute text_attribute(std::string name, std::string text) {
  return {.name = std::move(name), .label = std::move(text), .confidence = 0.5F, .kind = Attribute::Kind::text};
}

inline Attribute embedding_attribute(std::string name, std::vector<float> values) {
  return {.name = std::move(name),
          .kind = Attribute::Kind::embedding,
          .embedding = std::make_shared<const std::vector<float>>(std::move(values))};
}

}  // namespace gsttorch::test
