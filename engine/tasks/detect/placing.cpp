#include "engine/tasks/detect/placing.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <memory>
#include <utility>

#include "engine/core/object_geometry.hpp"

namespace gsttorch {
namespace {

// The part of the input that boxes are mapped back from. It differs from the target by that one's rounding.
Box picture_in_input(const Letterbox& letterbox) {
  const Box target = box_around(letterbox.target);
  if (letterbox.is_warped) return target;
  const Box source = whole_box(letterbox.orientation.turn(letterbox.source.size()));
  return Box::from_xywh(target.left, target.top, source.width() * letterbox.scale_x,
                        source.height() * letterbox.scale_y);
}

// The first and the number of the cells that Ultralytics takes for the picture, along one axis.
std::optional<std::pair<int, int>> unpadded_cells(float padding, int input, int cells) {
  const float in_cells = padding * static_cast<float>(cells) / static_cast<float>(input);
  const auto first = static_cast<int>(std::lround(in_cells - 0.1F));
  const int count = cells - first - static_cast<int>(std::lround(in_cells + 0.1F));
  return first >= 0 && count > 0 ? std::optional(std::pair(first, count)) : std::nullopt;
}

}  // namespace

ObjectPlacer::ObjectPlacer(const OutputMapping& mapping, const Letterbox& letterbox)
    : mapping_(&mapping),
      letterbox_(&letterbox),
      to_frame_(input_to_frame(letterbox)),
      cells_{0, 0, mapping.extras.format.mask_size.width, mapping.extras.format.mask_size.height},
      covered_(whole_box(mapping.extras.input)) {
  if (mapping.extras.rounding != ExtrasRounding::ultralytics) return;
  const Box picture = picture_in_input(letterbox);
  const Position padding{(covered_.width() - picture.width()) / 2, (covered_.height() - picture.height()) / 2};
  const Position shift{picture.left - padding.x, picture.top - padding.y};
  // Its code knows only a picture that lies whole in the middle of the input.
  if (std::max(std::abs(shift.x), std::abs(shift.y)) > 1 || std::min(picture.left, picture.top) < 0) return;
  keypoint_shift_ = shift;
  keypoint_bounds_ = picture;
  const auto across = unpadded_cells(padding.x, mapping.extras.input.width, cells_.width);
  const auto down = unpadded_cells(padding.y, mapping.extras.input.height, cells_.height);
  if (!across || !down) return;
  cells_ = {across->first, down->first, across->second, down->second};
  covered_ = picture;
}

std::optional<Detection> ObjectPlacer::place(const Candidate& candidate, std::span<const std::uint32_t> record) const {
  Detection object;
  if (const Box& box = candidate.box; mapping_->format.is_rotated) {
    const RotatedBox in_input{
        {(box.left + box.right) / 2, (box.top + box.bottom) / 2}, box.width(), box.height(), candidate.angle};
    if (box.width() <= 0 || box.height() <= 0 || !to_frame(in_input.enclosing(), *letterbox_)) return std::nullopt;
    object.rotated = moved(in_input, to_frame_);
    object.box = overlap_of(object.rotated->enclosing(), box_around(letterbox_->source));
  } else {
    object.box = to_frame(box, *letterbox_).value_or(Box());
  }
  if (!(object.box.area() > 0)) return std::nullopt;
  if (record.empty()) return object;
  object.keypoints = keypoints_in(record);
  if (mapping_->extras.format.has_masks()) object.mask = moved(mask_in(record, candidate.box), to_frame_);
  return object;
}

std::vector<Keypoint> ObjectPlacer::keypoints_in(std::span<const std::uint32_t> record) const {
  const ExtrasFormat& format = mapping_->extras.format;
  std::vector<Keypoint> points(format.keypoints);
  for (std::size_t i = 0; i < points.size(); ++i) {
    const auto value = [&](int index) { return std::bit_cast<float>(record[i * format.keypoint_values + index]); };
    const float x = value(0) * mapping_->format.box_scale_x + keypoint_shift_.x;
    const float y = value(1) * mapping_->format.box_scale_y + keypoint_shift_.y;
    const Position bounded{clamped(x, keypoint_bounds_.left, keypoint_bounds_.right),
                           clamped(y, keypoint_bounds_.top, keypoint_bounds_.bottom)};
    points[i] = {to_frame_(bounded), format.keypoint_values > 2 ? clamped(value(2), 0, 1) : 1};
  }
  return points;
}

// In pixels of the input.
Mask ObjectPlacer::mask_in(std::span<const std::uint32_t> record, const Box& box) const {
  const ExtrasFormat& format = mapping_->extras.format;
  const Rect window = mask_window(format, box);
  const bool is_in_box = format.mask_form == MaskForm::in_box;
  Rect used = is_in_box ? window : intersection(window, cells_);
  if (used.width == 0 || used.height == 0) used = window;

  MaskGrid grid{used.size()};
  grid.values.reserve(static_cast<std::size_t>(used.width) * used.height);
  const auto* bytes = reinterpret_cast<const std::int8_t*>(record.subspan(format.keypoint_words()).data());
  for (std::ptrdiff_t y = used.y; y < used.bottom(); ++y) {
    const std::int8_t* line = bytes + (y - window.y) * window.width + (used.x - window.x);
    grid.values.insert(grid.values.end(), line, line + used.width);
  }
  Box area = Homography::between(box_around(cells_), is_in_box ? box : covered_)(box_around(used));
  if (mapping_->extras.rounding == ExtrasRounding::torchvision) area = as_torchvision_pastes(area);
  return {std::make_shared<const MaskGrid>(std::move(grid)), area};
}

// It cuts off the fractions of the picture's pixels, and includes the last pixel.
Box ObjectPlacer::as_torchvision_pastes(const Box& area) const {
  const Box target = box_around(letterbox_->target);
  const Homography to_input = Homography::scaling(letterbox_->scale_x, letterbox_->scale_y, target.left, target.top);
  const Box exact = to_input.inverse()(area);
  return to_input(
      Box{std::trunc(exact.left), std::trunc(exact.top), std::trunc(exact.right) + 1, std::trunc(exact.bottom) + 1});
}

}  // namespace gsttorch
