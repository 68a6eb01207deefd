#include "engine/tasks/detect/select.hpp"

#include <algorithm>
#include <cstddef>
#include <span>

#include "cuda/portable/rotated_overlap.hpp"
#include "engine/tasks/detect/box_grid.hpp"

namespace gsttorch {
namespace {

// Whether each row has a score that is over the threshold or not finite. Empty unless the table lies class by class, in
// which case this is much faster than reading its rows.
std::vector<int> rows_to_read(const DetectionTables<Space::host>& tables, int image, float threshold) {
  const DetectionFormat& format = tables.format;
  const Table<Space::host>& scores = tables.scores;
  if (format.scoring != Scoring::probabilities || format.classes_per_row > 1 || scores.row_stride != 1) return {};
  std::vector<int> marks(format.candidates);
  for (int id = 0; id < format.classes; ++id) {
    const float* values = scores.data.get() + image * scores.image_stride + id * scores.column_stride;
    for (std::size_t row = 0; row < marks.size(); ++row) marks[row] |= std::abs(values[row]) <= threshold ? 0 : 1;
  }
  return marks;
}

std::vector<Candidate> upright_survivors(std::span<const Candidate> ranked, float max_iou, int most) {
  std::vector<Box> boxes(ranked.size());
  std::ranges::transform(ranked, boxes.begin(), &Candidate::box);
  BoxGrid grid(boxes);
  std::vector<Candidate> kept;
  for (int rank = 0; rank < std::ssize(ranked) && std::ssize(kept) < most; ++rank) {
    if (grid.any_near(rank, [&](int better) { return suppresses(ranked[better], ranked[rank], max_iou); })) continue;
    kept.push_back(ranked[rank]);
    grid.add(rank);
  }
  return kept;
}

std::vector<Candidate> rotated_survivors(std::span<const Candidate> ranked, float max_iou, int most) {
  const RotatedOverlap overlap(max_iou);
  std::vector<BoxGaussian> gaussians(ranked.size());
  std::vector<Box> reaches(ranked.size());
  for (std::size_t rank = 0; rank < ranked.size(); ++rank) {
    gaussians[rank] = gaussian_of(ranked[rank].box, ranked[rank].angle, ranked[rank].class_id);
    reaches[rank] = overlap.reach_of(gaussians[rank]);
  }
  BoxGrid grid(reaches);
  std::vector<Candidate> kept;
  for (int rank = 0; rank < std::ssize(ranked) && std::ssize(kept) < most; ++rank) {
    if (!grid.any_near(rank, [&](int better) { return overlap.suppresses(gaussians[better], gaussians[rank]); }))
      kept.push_back(ranked[rank]);
    grid.add(rank);
  }
  return kept;
}

}  // namespace

SelectedBoxes select_on_cpu(const DetectionTables<Space::host>& tables, int image, const BoxFilter& filter) {
  const BoxLimits& limits = filter.limits;
  const DetectionFormat& format = tables.format;
  const HostPointer<const std::uint8_t> wanted(filter.wanted.data());
  SelectedBoxes selected{.all_rows_pass = format.scoring == Scoring::given};
  std::vector<Candidate>& boxes = selected.boxes;
  const std::vector<int> is_worth_reading = rows_to_read(tables, image, limits.threshold);
  for (int row = 0; row < format.candidates; ++row) {
    if (!is_worth_reading.empty() && is_worth_reading[row] == 0) continue;
    Candidate candidate;
    const CandidateStatus status = read_candidate(tables, image, row, limits.threshold, wanted, candidate);
    if (status == CandidateStatus::accepted) boxes.push_back(candidate);
    if (status == CandidateStatus::not_a_number) selected.not_a_number = true;
    selected.all_rows_pass = selected.all_rows_pass && candidate.score > limits.threshold;
    // The row's further classes score even less.
    const int per_row = format.classes_per_row;
    if (per_row > 1 && candidate.score <= limits.threshold) row += per_row - 1 - row % per_row;
  }
  std::ranges::sort(boxes, [](const Candidate& a, const Candidate& b) { return outranks(a, b); });
  const float max_iou = std::min(limits.iou_threshold, format.max_iou);
  if (format.suppress && max_iou < 1) {
    boxes = (format.is_rotated ? rotated_survivors : upright_survivors)(boxes, max_iou, limits.max_detections);
  } else if (std::ssize(boxes) > limits.max_detections) {
    boxes.resize(limits.max_detections);
  }
  return selected;
}

}  // namespace gsttorch
