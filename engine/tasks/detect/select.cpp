#include "engine/tasks/detect/select.hpp"

#include <algorithm>

namespace gsttorch {

Selected select_on_cpu(const Head<Space::host>& head, int image, const Filter& filter) {
  const Limits& limits = filter.limits;
  const HostPointer<const std::uint8_t> wanted(filter.wanted.data());
  Selected selected{.fills_rows = head.rules.scoring == Scoring::given};
  std::vector<Candidate> candidates;
  for (int row = 0; row < head.rules.candidates; ++row) {
    Candidate candidate;
    const Verdict verdict = read_candidate(head, image, row, limits.threshold, wanted, candidate);
    if (verdict == Verdict::accepted) candidates.push_back(candidate);
    if (verdict == Verdict::not_a_number) selected.not_a_number = true;
    selected.fills_rows = selected.fills_rows && candidate.score > limits.threshold;
  }
  const float most_iou = std::min(limits.iou_threshold, head.rules.most_iou);
  std::ranges::sort(candidates, outranks);
  for (const Candidate& candidate : candidates) {
    if (std::ssize(selected.boxes) >= limits.max_detections) break;
    const auto hides_it = [&](const Candidate& kept) { return suppresses(kept, candidate, most_iou); };
    if (!head.rules.suppress || std::ranges::none_of(selected.boxes, hides_it)) selected.boxes.push_back(candidate);
  }
  return selected;
}

}  // namespace gsttorch
