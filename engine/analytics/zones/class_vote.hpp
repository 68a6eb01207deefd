// Models alternate between classes, above all while an object is far off or half in the picture.
#pragma once

#include <algorithm>
#include <vector>

#include "engine/analytics/tracking/confidence.hpp"

namespace gsttorch {

// Each detection of an object votes for its class, with its confidence.
class ClassVote {
 public:
  void add(const Detection& object) {
    auto found = std::ranges::find_if(candidates_, [&](const Candidate& each) {
      return each.example.label == object.label && each.example.class_id == object.class_id;
    });
    if (found == candidates_.end()) found = candidates_.insert(found, {object});
    found->weight += usable_confidence(object);
    if (found->weight > candidates_.front().weight) std::iter_swap(found, candidates_.begin());
    ++votes_;
  }

  // A detection of the leading class. There must have been a vote.
  const Detection& winner() const { return candidates_.front().example; }
  // The mean confidence in that class, over all the detections.
  double confidence() const { return candidates_.front().weight / votes_; }

 private:
  struct Candidate {
    Detection example;
    double weight = 0;
  };

  std::vector<Candidate> candidates_;  // The leader is first.
  double votes_ = 0;
};

}  // namespace gsttorch
