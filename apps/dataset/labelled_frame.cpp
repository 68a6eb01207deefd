#include "apps/dataset/labelled_frame.hpp"

#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>
#include <utility>

#include "apps/media/orientation_name.hpp"
#include "engine/core/error.hpp"
#include "engine/core/object_geometry.hpp"
#include "engine/core/text.hpp"

namespace gsttorch::app {
namespace {

// Returns the start and the length along one axis.
std::pair<double, double> upright_span(double start, double length, double side, bool is_mirrored) {
  const double low = std::clamp(start, 0.0, side);
  const double high = std::clamp(start + length, low, side);
  return {is_mirrored ? side - high : low, high - low};
}

Homography to_upright(Size stored, const Orientation& turn) {
  const Box whole = whole_box(stored);
  const Homography mirror = Homography::scaling(turn.mirror_x ? -1 : 1, turn.mirror_y ? -1 : 1,
                                                turn.mirror_x ? whole.right : 0, turn.mirror_y ? whole.bottom : 0);
  return turn.transpose ? mirror.then({{0, 1, 0, 1, 0, 0, 0, 0, 1}}) : mirror;
}

void read_shapes(const nlohmann::json& object, Size stored, const Orientation& turn, LabelledObject& labelled) {
  const Homography upright = to_upright(stored, turn);
  if (const auto mask = object.find("mask"); mask != object.end()) {
    labelled.mask = decompress_runs(mask->at("counts").get_ref<const std::string&>(), stored);
  }
  for (const nlohmann::json& point : object.value("keypoints", nlohmann::json::array())) {
    labelled.keypoints.push_back({upright(Position{point.at(0), point.at(1)}), point.at(2)});
  }
  if (const auto box = object.find("rotated"); box != object.end()) {
    const RotatedBox rotated{{box->at("cx"), box->at("cy")}, box->at("width"), box->at("height"), box->at("angle")};
    labelled.rotated = moved(rotated, upright);
  }
}

LabelledObject labelled_object(const nlohmann::json& object, Size stored, const Orientation& turn) {
  auto across = upright_span(object.at("x"), object.at("width"), stored.width, turn.mirror_x);
  auto down = upright_span(object.at("y"), object.at("height"), stored.height, turn.mirror_y);
  if (turn.transpose) std::swap(across, down);
  LabelledObject labelled{.id = object.at("id"),
                          .class_id = object.at("class_id"),
                          .label = object.at("label"),
                          .confidence = object.at("confidence"),
                          .x = across.first,
                          .y = down.first,
                          .width = across.second,
                          .height = down.second,
                          .has_parent = object.contains("parent"),
                          .answers = answers_of(object)};
  read_shapes(object, stored, turn, labelled);
  return labelled;
}

Error unreadable_lines(const std::filesystem::path& lines) {
  return {Error::Kind::bad_file, concat('"', lines.string(), "\" cannot be read. Remove it, and run again.")};
}

void read_inferred_frames(const std::filesystem::path& lines, const std::function<void(const LabelledFrame&)>& take) {
  std::ifstream file(lines);
  try {
    for (std::string line; std::getline(file, line);) {
      if (const std::optional<LabelledFrame> frame = labelled_frame(line)) take(*frame);
    }
  } catch (const nlohmann::json::exception&) {
    throw unreadable_lines(lines);
  }
  if (!file.eof()) throw unreadable_lines(lines);
}

}  // namespace

std::vector<Polygon> LabelledFrame::outlines(const LabelledObject& object) const {
  if (!object.mask) return {};
  std::vector<Rect> strips = strips_of(*object.mask);
  for (Rect& strip : strips) strip = orientation.to_upright(strip, object.mask->frame);
  return outlines_of(strips);
}

bool LabelledFrame::is_labelled(const Keypoint& point) const {
  constexpr float kLeastConfidence = 0.5F;
  const Box whole = whole_box(size);
  const auto [x, y] = point.position;
  return point.confidence >= kLeastConfidence && x >= 0 && y >= 0 && x <= whole.right && y <= whole.bottom;
}

std::optional<LabelledFrame> labelled_frame(std::string_view line) {
  const nlohmann::json json = nlohmann::json::parse(line);
  if (!json.value("inferred", false) || json.value("closing", false)) return std::nullopt;
  const Size stored{json.at("width"), json.at("height")};
  const Orientation turn = orientation_named(json.value("orientation", ""));
  LabelledFrame frame{.number = json.at("frame"), .orientation = turn, .size = turn.turn(stored)};
  frame.is_complete = !json.contains("skipped_areas");
  for (const nlohmann::json& found : json.at("objects")) {
    const bool is_predicted = found.value("predicted", false);
    if (is_predicted || found.value("skipped", false)) frame.is_complete = false;
    if (is_predicted) continue;
    LabelledObject object = labelled_object(found, stored, turn);
    if (object.width > 0 && object.height > 0) frame.objects.push_back(std::move(object));
  }
  return frame;
}

FrameCounts count_labelled_frames(const std::filesystem::path& lines) {
  FrameCounts counts;
  read_inferred_frames(lines, [&](const LabelledFrame& frame) {
    counts.incomplete += frame.is_complete ? 0 : 1;
    if (frame.is_complete && !counts.first_complete) counts.first_complete = frame.number;
  });
  return counts;
}

void read_labelled_frames(const std::filesystem::path& lines, const std::function<void(const LabelledFrame&)>& take) {
  read_inferred_frames(lines, [&](const LabelledFrame& frame) {
    if (frame.is_complete) take(frame);
  });
}

}  // namespace gsttorch::app
