// The best pairing of rows with columns, when each row can pair with only a few.
#pragma once

#include <span>
#include <vector>

namespace gsttorch {

struct AssignmentEdge {
  int row = 0;
  int column = 0;
  float gain = 0;  // Above zero.
};

inline constexpr int kUnmatched = -1;

// Each row's column, such that no column is used twice and the gains add up to the most. `candidates` is sorted by row.
std::vector<int> solve_assignment(std::span<const AssignmentEdge> candidates, int rows, int columns);

}  // namespace gsttorch
