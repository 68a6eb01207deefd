// Turns masks and rotated boxes into the polygons that label files hold.
#pragma once

#include <vector>

#include "engine/core/rotated_box.hpp"

namespace gsttorch::app {

using Polygon = std::vector<Position>;

// One polygon for each separate part of the pixels that the rectangles cover, largest first. It keeps within half a
// pixel of their edge. A hole is joined to its part by a cut of no width, and specks are left out.
std::vector<Polygon> outlines_of(const std::vector<Rect>& pixels);

// Joins the parts by lines of no width, since YOLO's form has one polygon for each object.
Polygon joined(const std::vector<Polygon>& parts);

// Ultralytics ignores a picture if one of its corners lies outside. So such a corner slides in along a side, which
// keeps the box's angle.
Polygon corners_within(const RotatedBox& box, Size picture);

// It is positive if the polygon runs clockwise.
double signed_area(const Polygon& polygon);

}  // namespace gsttorch::app
