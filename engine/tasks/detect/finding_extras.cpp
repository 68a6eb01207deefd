#include "engine/tasks/detect/finding_extras.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <numbers>
#include <optional>

namespace gsttorch {
namespace finding_extras {
namespace {

using Kind = StatedExtras::Kind;

// An output with one grid for each prototype or row.
struct Grids {
  TableLocation table;
  int count = 0;
  Size size;
};

std::optional<Grids> grids_in(const ProbeOutputs& probe, int output, bool is_interleaved = false) {
  const auto& [shape, values] = probe.outputs[output];
  const bool has_grids = shape.size() == 4 || (shape.size() == 5 && shape[2] == 1 && !is_interleaved);
  if (!has_grids || shape[0] != 1 || values.empty()) return std::nullopt;
  const auto side = [&](int from_end) { return static_cast<int>(probe.outputs[output].shape.rbegin()[from_end]); };
  if (is_interleaved) return Grids{{output, 0, std::ssize(values), 1, side(0)}, side(0), {side(1), side(2)}};
  return Grids{{output, 0, std::ssize(values), std::ptrdiff_t{side(0)} * side(1), 1},
               static_cast<int>(shape[1]),
               {side(0), side(1)}};
}

bool covers_input(Size grid, Size input, std::initializer_list<int> strides) {
  return std::ranges::any_of(strides, [&](int stride) {
    return std::abs(grid.width * stride - input.width) < stride &&
           std::abs(grid.height * stride - input.height) < stride;
  });
}

template <class Test>
std::optional<Grids> find_prototypes(const ProbeOutputs& probe, const Test& test) {
  for (const bool is_interleaved : {false, true}) {
    for (int output = 0; output < std::ssize(probe.outputs); ++output) {
      const std::optional<Grids> grids = grids_in(probe, output, is_interleaved);
      if (grids && test(*grids)) return grids;
    }
  }
  return std::nullopt;
}

// The prototypes whose coefficients are the last columns of the rows, and which leave from `fewest` to `most` others.
std::optional<Grids> prototypes_for(const Matrix& rows, int fewest, int most, const ProbeOutputs& probe) {
  return find_prototypes(probe, [&](const Grids& grids) {
    const int first = rows.columns - grids.count;
    if (first < fewest || first > most) return false;
    if (probe.stated.kind == Kind::masks && fewest == most) return true;
    // A model that was traced with its features has further outputs of such sizes.
    return covers_input(grids.size, probe.input, {2, 4}) &&
           (probe.outputs.size() == 2 || !rows.holds_probabilities(first, grids.count));
  });
}

void use_masks(MaskForm form, const Grids& grids, Size input, ExtrasMapping& extras) {
  extras.input = input;
  extras.format.mask_form = form;
  extras.format.mask_size = grids.size;
  extras.format.quarters_x = 4 * static_cast<float>(grids.size.width) / static_cast<float>(input.width);
  extras.format.quarters_y = 4 * static_cast<float>(grids.size.height) / static_cast<float>(input.height);
  extras.masks = grids.table;
}

void use_prototypes(const Grids& grids, const TableLocation& coefficients, Size input, ExtrasMapping& extras) {
  use_masks(MaskForm::prototypes, grids, input, extras);
  extras.format.prototypes = grids.count;
  extras.prototypes = grids.table;
  extras.masks = coefficients;
}

// Whether a column is nearer to the boxes' centres than to 0, as that of a keypoint's x or y is. Padding passes.
bool follows_boxes(const Matrix& rows, int column, int axis, bool has_corners) {
  double lead = 0;
  for (int row = 0; row < rows.rows; ++row) {
    const float centre = has_corners ? (rows.at(row, axis) + rows.at(row, axis + 2)) / 2 : rows.at(row, axis);
    const float value = rows.at(row, column);
    if (std::isfinite(value + centre)) lead += std::abs(value) - std::abs(value - centre);
  }
  return lead >= 0;
}

// The number of values of each keypoint, if the columns from `first` on can be read in only one way. Otherwise 0.
int keypoint_values_in(const Matrix& rows, int first, bool has_corners) {
  const auto fits = [&](int values) {
    if (first >= rows.columns || (rows.columns - first) % values != 0) return false;
    for (int column = first; column < rows.columns; ++column) {
      const int place = (column - first) % values;
      if (!(place == 2 ? rows.holds_probabilities(column, 1) : follows_boxes(rows, column, place, has_corners)))
        return false;
    }
    return true;
  };
  const bool has_three = fits(3);
  if (has_three == fits(2)) return 0;
  return has_three ? 3 : 2;
}

bool holds_radians(const Matrix& rows, int column) {
  constexpr float kTurn = 2 * std::numbers::pi_v<float>;
  return rows.lies_within(column, 1, -kTurn, kTurn);
}

bool ends_in_an_angle(const Matrix& rows, const ProbeOutputs& probe, bool is_selected) {
  if (probe.stated.kind != Kind::unknown) return probe.stated.kind == Kind::angle;
  const int last = rows.columns - 1;
  if (!holds_radians(rows, last)) return false;
  if (!is_selected) return !rows.holds_probabilities(last, 1);
  // Other models follow their corners with a second score or an index.
  return has_ultralytics_names(probe) || (!rows.may_hold_corners() && !rows.holds_class_ids(last));
}

void read_keypoint_output(const PlainTensor& tensor, int output, ExtrasMapping& extras) {
  extras.format.keypoints = static_cast<int>(tensor.shape[2]);
  extras.format.keypoint_values = static_cast<int>(tensor.shape[3]);
  extras.keypoints = {output, 0, std::ssize(tensor.values), extras.format.keypoint_words(), 1};
}

void read_mask_output(const Grids& grids, const ProbeOutputs& probe, ExtrasMapping& extras) {
  const auto& [shape, values] = probe.outputs[grids.table.output];
  const bool covers =
      shape.size() == 5 ? grids.size == probe.input : covers_input(grids.size, probe.input, {1, 2, 4, 8});
  use_masks(covers ? MaskForm::whole_input : MaskForm::in_box, grids, probe.input, extras);
  const bool has_logits = std::ranges::any_of(values, [](float value) { return value < 0 || value > 1.01F; });
  extras.format.mask_threshold = has_logits ? 0 : 0.5F;
}

void read_coefficient_output(const ProbeOutputs& probe, int output, ExtrasMapping& extras) {
  const Matrix coefficients(probe, output);
  const std::optional<Grids> prototypes = find_prototypes(probe, [&](const Grids& grids) {
    return grids.count == coefficients.columns && covers_input(grids.size, probe.input, {1, 2, 4, 8});
  });
  if (prototypes) use_prototypes(*prototypes, coefficients.table, probe.input, extras);
}

}  // namespace
}  // namespace finding_extras

int count_class_columns(const Matrix& rows, int first_class, const ProbeOutputs& probe) {
  using enum StatedExtras::Kind;
  const StatedExtras& stated = probe.stated;
  const int room = rows.columns - first_class;
  if (stated.kind != unknown && probe.named_classes > 0) return std::min(room, probe.named_classes);
  if (stated.kind == angle) return room - 1;
  if (stated.keypoints > 0) return room - stated.keypoints * stated.keypoint_values;
  if (const auto prototypes = finding_extras::prototypes_for(rows, first_class + 1, rows.columns, probe))
    return room - prototypes->count;
  if (!fills_grids(rows.rows, probe.input, 1) && !fills_grids(rows.rows, probe.input, 3)) return room;

  int classes = 0;
  while (classes < room && rows.holds_probabilities(first_class + classes, 1)) ++classes;
  const int rest = room - classes;
  if (classes == 0 || rest == 0) return room;
  if (rest == 1) return finding_extras::holds_radians(rows, rows.columns - 1) ? classes : room;
  const bool may_be_keypoints =
      (rest % 2 == 0 || rest % 3 == 0) && !rows.holds_probabilities(first_class + classes + 1, 1);
  return may_be_keypoints ? classes : room;
}

void read_extra_columns(const Matrix& rows, int first, const ProbeOutputs& probe, OutputMapping& mapping) {
  const int count = rows.columns - first;
  if (count <= 0) return;
  const bool is_selected = mapping.format.scoring == Scoring::given;
  if (const auto prototypes = finding_extras::prototypes_for(rows, first, first, probe)) {
    finding_extras::use_prototypes(*prototypes, rows.from_column(first), probe.input, mapping.extras);
  } else if (count == 1 && finding_extras::ends_in_an_angle(rows, probe, is_selected)) {
    mapping.format.is_rotated = true;
    mapping.angles = rows.from_column(first);
  } else {
    const StatedExtras& stated = probe.stated;
    int values = stated.keypoints * stated.keypoint_values == count ? stated.keypoint_values : 0;
    if (values == 0 && stated.keypoints == 0 && stated.kind != StatedExtras::Kind::masks)
      values = finding_extras::keypoint_values_in(rows, first, is_selected);
    mapping.has_unread_values = values == 0;
    if (values == 0) return;
    mapping.extras.input = probe.input;
    mapping.extras.format.keypoints = count / values;
    mapping.extras.format.keypoint_values = values;
    mapping.extras.keypoints = rows.from_column(first);
  }
}

void read_extra_outputs(const ProbeOutputs& probe, OutputMapping& mapping) {
  ExtrasMapping& extras = mapping.extras;
  // Those of three dimensions come first, so prototypes are known as such before they could be taken for masks.
  for (int output = 0; output < std::ssize(probe.outputs); ++output) {
    const PlainTensor& tensor = probe.outputs[output];
    const Shape& shape = tensor.shape;
    if (mapping.reads(output) || shape.size() < 3 || shape[0] != 1 || shape[1] != mapping.rows() ||
        tensor.values.empty())
      continue;
    if (shape.size() == 4 && (shape[3] == 2 || shape[3] == 3)) {
      if (extras.format.keypoints == 0) finding_extras::read_keypoint_output(tensor, output, extras);
    } else if (extras.format.has_masks() || mapping.format.is_rotated) {
      continue;
    } else if (shape.size() == 3) {
      finding_extras::read_coefficient_output(probe, output, extras);
    } else if (const auto grids = finding_extras::grids_in(probe, output)) {
      finding_extras::read_mask_output(*grids, probe, extras);
    }
  }
}

void read_query_masks(const ProbeOutputs& probe, OutputMapping& mapping) {
  for (int output = 0; output < std::ssize(probe.outputs); ++output) {
    const auto grids = finding_extras::grids_in(probe, output);
    if (!grids || grids->count != mapping.rows() || !finding_extras::covers_input(grids->size, probe.input, {4}))
      continue;
    finding_extras::use_masks(MaskForm::whole_input, *grids, probe.input, mapping.extras);
    return;
  }
}

bool has_ultralytics_names(const ProbeOutputs& probe) {
  return probe.input_names.size() == 1 && probe.input_names[0] == "images" && !probe.in_file_order.empty() &&
         probe.in_file_order[0].name == "output0" && !probe.from_decoder();
}

}  // namespace gsttorch
