// The detector families, and the helpers that they share. Each has a file in families/, and is listed here and in
// layout.cpp.
#pragma once

#include "engine/tasks/detect/layout.hpp"

namespace gsttorch {

extern const Layout kYoloV5;
extern const Layout kYoloV8;
extern const Layout kYoloV8Transposed;
extern const Layout kYoloX;
extern const Layout kEndToEnd;
extern const Layout kTorchvision;
extern const Layout kUltralyticsRtDetr;
extern const Layout kDetr;
extern const Layout kRtDetr;
extern const Layout kRfDetr;
extern const Layout kOwlVit;
extern const Layout kYuNet;
extern const Layout kLpdYuNet;
extern const Layout kUltraFace;
extern const Layout kRetinaFace;
extern const Layout kRetinaFace1Mb;
extern const Layout kRetinaPlate;
extern const Layout kScrfd;
extern const Layout kSsd;
extern const Layout kXyxy;
extern const Layout kCxcywh;
extern const Layout kDamoYolo;
extern const Layout kPpYoloE;
extern const Layout kPaddle;
extern const Layout kMmDet;
extern const Layout kRtmDet;
extern const Layout kTensorFlow;

inline constexpr Normalisation kImageNet{.mean = {123.675F, 116.28F, 103.53F}, .deviation = {58.395F, 57.12F, 57.375F}};

// An output of [1, rows, columns].
struct Matrix {
  Matrix(const ProbeOutputs& probe, int index);

  Matrix transposed() const;
  TableLocation from_column(int column) const;
  float at(int row, int column) const;
  // Whether no value in these columns lies outside the range. NaN does not, since it has an error of its own.
  bool lies_within(int first_column, int count, float low, float high) const;
  bool holds_probabilities(int first_column, int count) const;
  bool holds_class_ids(int column) const;
  // Whether the first four columns can be fractions of the input.
  bool holds_unit_boxes() const;
  // Likewise, for boxes that may reach far past the input. Boxes that are all zero are not.
  bool holds_fractions() const;
  // Whether the first four columns are left, top, right and bottom, by nearly all rows that are not padding. The first
  // also holds if those rows show nothing either way. The last needs a row that would be absurd as centre and size.
  bool may_hold_corners() const;
  bool holds_corners() const;
  bool holds_corners_for_sure(Size input) const;
  // These two look at the columns from `first_column` on, as the scores of classes.
  bool sums_to_one(int first_column) const;
  bool is_mostly_highest(int column, int first_column) const;

  std::span<const float> values;
  TableLocation table;
  int rows = 0;
  int columns = 0;
};

// The cells in the finest `levels` grids.
int grid_cells(Size input, int levels);
// Whether that many rows are `anchors` for each cell of three or four grids.
bool fills_grids(int rows, Size input, int anchors);
// Whether rows that fill the grids have their centres near zero, and not all over the input.
bool is_relative_to_grid(const Matrix& boxes, Size input);

// Rows of a box, then scores that are all probabilities, then perhaps mask coefficients, keypoints or an angle.
std::optional<LayoutMatch> read_dense(const Matrix& matrix, Scoring scoring, const ProbeOutputs& probe);
// Rows of a box, a probability and a class id, then perhaps the same.
std::optional<LayoutMatch> read_selected(const Matrix& matrix, const ProbeOutputs& probe);
// Logits and unit boxes, in two outputs. `boxes_first` decides only where the shapes and values do not.
std::optional<LayoutMatch> read_queries(const ProbeOutputs& probe, Scoring scoring, bool boxes_first);

// For families whose own code reports a box with every class that is over the threshold. Its best four stand for those.
void use_several_classes(DetectionFormat& format);
// For boxes that are fractions of the input.
void use_unit_boxes(DetectionFormat& format, Size input);

}  // namespace gsttorch
