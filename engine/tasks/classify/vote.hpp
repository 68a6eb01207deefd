#pragma once

#include <optional>
#include <vector>

#include "engine/core/detection.hpp"

namespace gsttorch {

// One attribute of one track, decided from the latest looks at it. An embedding is simply the latest one.
class Vote {
 public:
  // `size` is the crop's side in pixels. A larger crop counts for more, and so does a surer answer.
  void add(Attribute look, float size);

  // Its confidence is the model's, times the answer's share of the vote. Nothing before the first look.
  const std::optional<Attribute>& answer() const { return answer_; }

 private:
  struct Look {
    Attribute said;
    float size = 0;

    double weight() const { return double{size} * said.confidence; }
  };

  bool shows_a_change() const;
  void count();

  std::vector<Look> looks_;  // Oldest first.
  std::optional<Attribute> answer_;
};

}  // namespace gsttorch
