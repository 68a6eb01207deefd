#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "engine/analytics/zones/plane.hpp"
#include "engine/labels/class_choice.hpp"

namespace gsttorch {

class GroundPlane;

// How far another line is, on the ground.
struct LineDistance {
  std::string line;
  double metres = 0;
};

// The point of a box that stands for its object.
enum class Anchor : std::uint8_t { bottom, center, top };

// What a track's attribute must say for a zone to count it.
struct AttributeFilter {
  std::string name;
  std::vector<std::string> values;
  bool negated = false;  // The answer must be none of the values.
};

// A polygon, or a line. Looking along a line from its first point, "in" is the side on the right.
struct Zone {
  std::string name;
  std::vector<Point> points;  // From 0 to 1, across and down the picture as a viewer sees it.
  ClassChoice classes;
  Anchor anchor = Anchor::bottom;
  double margin = 0.17;  // How far past a line, or out of a polygon, an object must go, in its own size.
  std::shared_ptr<const GroundPlane> ground;  // The same for all the zones of a file. Null if it gives none.
  std::vector<LineDistance> distances;
  std::vector<AttributeFilter> attributes;

  bool is_line() const { return points.size() == 2; }
  bool measures_speed() const { return ground || !distances.empty(); }
};

}  // namespace gsttorch
