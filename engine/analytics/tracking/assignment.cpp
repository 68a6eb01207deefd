#include "engine/analytics/tracking/assignment.hpp"

#include <algorithm>
#include <functional>
#include <limits>
#include <numeric>
#include <utility>

namespace gsttorch {
namespace {

constexpr double kUnreached = std::numeric_limits<double>::infinity();

// The Hungarian method by shortest augmenting paths. Each row has a column of its own that stands for staying
// unpaired, so a search ends within the row's neighbourhood.
class Solver {
 public:
  Solver(std::span<const AssignmentEdge> candidates, int rows, int columns)
      : candidates_(candidates), real_columns_(columns), starts_(rows + 1), held_(rows), columns_(columns + rows) {
    for (const AssignmentEdge& edge : candidates) ++starts_[edge.row + 1];
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  }

  std::vector<int> solve() {
    std::vector<int> paired(held_.size());
    for (int row = 0; row < std::ssize(held_); ++row) {
      if (starts_[row] != starts_[row + 1] && !take_best_column(row)) add(row);
    }
    std::ranges::transform(held_, paired.begin(), [&](const Assigned& hold) {
      return hold.column < real_columns_ ? hold.column : kUnmatched;
    });
    return paired;
  }

 private:
  struct Assigned {
    int column = kUnmatched;
    double gain = 0;
  };

  struct Column {
    int holder = kUnmatched;
    double price = 0;
    // Of the search that is under way.
    double distance = kUnreached;
    int bidder = kUnmatched;
    double bid_gain = 0;
    bool settled = false;
  };

  // Most rows can have their best column, with no search.
  bool take_best_column(int row) {
    const auto net_gain = [&](const AssignmentEdge& edge) { return edge.gain - columns_[edge.column].price; };
    const AssignmentEdge best =
        std::ranges::max(candidates_.subspan(starts_[row], starts_[row + 1] - starts_[row]), {}, net_gain);
    if (columns_[best.column].holder != kUnmatched) return false;
    columns_[best.column].holder = row;
    held_[row] = {best.column, best.gain};
    return true;
  }

  void add(int row) {
    bid_for_all(row, 0);
    int index = settle_nearest();
    while (columns_[index].holder != kUnmatched) {
      const Column& taken = columns_[index];
      bid_for_all(taken.holder, taken.distance + held_[taken.holder].gain - taken.price);
      index = settle_nearest();
    }
    end_search(columns_[index].distance);
    while (index != kUnmatched) {
      Column& column = columns_[index];
      column.holder = column.bidder;
      index = std::exchange(held_[column.holder], {index, column.bid_gain}).column;
    }
  }

  void bid_for_all(int row, double distance) {
    for (int i = starts_[row]; i < starts_[row + 1]; ++i)
      bid(row, candidates_[i].column, candidates_[i].gain, distance);
    bid(row, real_columns_ + row, 0, distance);
  }

  void bid(int row, int index, double gain, double row_distance) {
    Column& column = columns_[index];
    const double distance = row_distance + column.price - gain;
    if (column.settled || distance >= std::min(column.distance, nearest_free_)) return;
    if (column.holder == kUnmatched) nearest_free_ = distance;
    if (column.distance == kUnreached) reached_.push_back(index);
    column.distance = distance;
    column.bidder = row;
    column.bid_gain = gain;
    frontier_.emplace_back(distance, index);
    std::ranges::push_heap(frontier_, std::greater());
  }

  int settle_nearest() {
    for (;;) {
      std::ranges::pop_heap(frontier_, std::greater());
      const int index = frontier_.back().second;
      frontier_.pop_back();
      if (!std::exchange(columns_[index].settled, true)) return index;
    }
  }

  // Prices rise just enough that every holder still has its best net gain.
  void end_search(double length) {
    for (const int index : reached_) {
      Column& column = columns_[index];
      if (column.settled) column.price += length - column.distance;
      column.distance = kUnreached;
      column.settled = false;
    }
    reached_.clear();
    frontier_.clear();
    nearest_free_ = kUnreached;
  }

  std::span<const AssignmentEdge> candidates_;
  int real_columns_;
  std::vector<int> starts_;  // Where each row's candidates begin.
  std::vector<Assigned> held_;
  std::vector<Column> columns_;
  std::vector<int> reached_;
  std::vector<std::pair<double, int>> frontier_;
  double nearest_free_ = kUnreached;  // The search will end there or sooner.
};

}  // namespace

std::vector<int> solve_assignment(std::span<const AssignmentEdge> candidates, int rows, int columns) {
  return Solver(candidates, rows, columns).solve();
}

}  // namespace gsttorch
