#include "engine/core/run_length.hpp"

#include <algorithm>
#include <cstddef>
#include <memory>
#include <span>
#include <utility>

#include "engine/core/view.hpp"

namespace gsttorch {
namespace run_length {
namespace {

// COCO writes a number in groups of five bits, lowest first. Each group is one character, counted from '0'.
constexpr int kGroupBits = 5;
constexpr std::int64_t kGroup = 0x1F;
constexpr std::int64_t kSign = 0x10;
constexpr std::int64_t kMore = 0x20;
constexpr int kMaxBits = 35;
// The first three runs are written as they are, and each later one as its difference from the last but one.
constexpr std::size_t kPlainRuns = 3;

// Where a pixel's centre lies among the grid's cells, just as mask_value() has it.
struct Between {
  int cell = 0;
  float share = 0;  // Of the way to the next cell.
};

Between locate(int pixel, float start, float length, int cells) {
  const float share = (static_cast<float>(pixel) + 0.5F - start) / length;
  const float place = clamped(share * static_cast<float>(cells) - 0.5F, 0, static_cast<float>(cells - 1));
  const int cell = static_cast<int>(place);
  return {cell, place - static_cast<float>(cell)};
}

// Pixel rows that lie between the same two rows of the grid.
struct Band {
  int top = 0;
  int bottom = 0;
  int row = 0;
  bool is_solid = false;  // All its pixels are inside. Such bands are joined.
};

class RunWriter {
 public:
  explicit RunWriter(Size frame) : runs_{frame} {}

  void add(int x, int top, int bottom) {
    if (top == bottom) return;
    const std::uint32_t start = static_cast<std::uint32_t>(x) * runs_.frame.height + top;
    if (start != end_ || runs_.counts.empty()) runs_.counts.insert(runs_.counts.end(), {start - end_, 0});
    runs_.counts.back() += bottom - top;
    end_ = start + (bottom - top);
  }

  RunLengths finish() && {
    const std::uint32_t pixels = static_cast<std::uint32_t>(runs_.frame.width) * runs_.frame.height;
    if (end_ < pixels) runs_.counts.push_back(pixels - end_);
    return std::move(runs_);
  }

 private:
  RunLengths runs_;
  std::uint32_t end_ = 0;
};

// Finds the outline in one column of pixels after another.
class ColumnScanner {
 public:
  ColumnScanner(const Mask& mask, const Rect& pixels) : grid_(*mask.grid), area_(mask.area), top_(pixels.y) {
    shares_.reserve(pixels.height);
    for (int y = pixels.y; y < pixels.bottom(); ++y) {
      const auto [row, share] = locate(y, area_.top, area_.height(), grid_.size.height);
      if (bands_.empty() || bands_.back().row != row) bands_.push_back({y, y, row});
      ++bands_.back().bottom;
      shares_.push_back(share);
    }
  }

  void scan(int x, RunWriter& writer) {
    const Between across = locate(x, area_.left, area_.width(), grid_.size.width);
    if (across.cell != column_) choose_bands(across.cell);
    for (const Band& band : chosen_) {
      if (band.is_solid) {
        writer.add(x, band.top, band.bottom);
        continue;
      }
      const float upper = in_row(band.row, across.share);
      const float lower = in_row(band.row + 1, across.share);
      const auto is_inside = [&](float share) { return upper + (lower - upper) * share > 0; };
      // The value is linear within a band, so it crosses zero at most once.
      const auto shares = std::span(shares_).subspan(band.top - top_, band.bottom - band.top);
      const bool starts_inside = is_inside(shares.front());
      const auto edge = std::ranges::partition_point(shares, [&](float at) { return is_inside(at) == starts_inside; });
      const int y = band.top + static_cast<int>(edge - shares.begin());
      writer.add(x, starts_inside ? band.top : y, starts_inside ? y : band.bottom);
    }
  }

 private:
  float value(int column, int row) const {
    const auto [width, height] = grid_.size;
    return grid_.values[static_cast<std::size_t>(std::min(row, height - 1)) * width + std::min(column, width - 1)];
  }

  float in_row(int row, float share) const {
    const float first = value(column_, row);
    return first + (value(column_ + 1, row) - first) * share;
  }

  // Leaves out the bands that are outside all the way between this column of the grid and the next.
  void choose_bands(int column) {
    column_ = column;
    chosen_.clear();
    for (Band band : bands_) {
      const auto [least, most] = std::minmax({value(column, band.row), value(column + 1, band.row),
                                              value(column, band.row + 1), value(column + 1, band.row + 1)});
      band.is_solid = least > 0;
      if (band.is_solid && !chosen_.empty() && chosen_.back().is_solid && chosen_.back().bottom == band.top) {
        chosen_.back().bottom = band.bottom;
      } else if (most > 0) {
        chosen_.push_back(band);
      }
    }
  }

  const MaskGrid& grid_;
  Box area_;
  int top_;
  std::vector<float> shares_;  // For each row of pixels.
  std::vector<Band> bands_;
  std::vector<Band> chosen_;
  int column_ = -1;
};

void put_number(std::string& text, std::int64_t number) {
  for (bool more = true; more;) {
    const std::int64_t group = number & kGroup;
    number >>= kGroupBits;
    more = number != ((group & kSign) != 0 ? -1 : 0);
    text.push_back(static_cast<char>('0' + group + (more ? kMore : 0)));
  }
}

std::optional<std::int64_t> take_number(std::string_view& text) {
  std::int64_t number = 0;
  for (int bits = 0; bits < kMaxBits && !text.empty();) {
    const std::int64_t code = text.front() - '0';
    text.remove_prefix(1);
    if (code < 0 || code > kMore + kGroup) break;
    number |= (code & kGroup) << bits;
    bits += kGroupBits;
    if ((code & kMore) == 0) return (code & kSign) != 0 ? number - (std::int64_t{1} << bits) : number;
  }
  return std::nullopt;
}

}  // namespace
}  // namespace run_length

RunLengths run_lengths_of(const Mask& mask, const Box& box, Size frame) {
  const Rect pixels = intersection(pixels_in(box), {0, 0, frame.width, frame.height});
  run_length::RunWriter writer(frame);
  run_length::ColumnScanner scanner(mask, pixels);
  for (int x = pixels.x; x < pixels.right(); ++x) scanner.scan(x, writer);
  return std::move(writer).finish();
}

std::string compress_runs(const RunLengths& runs) {
  std::string text;
  text.reserve(2 * runs.counts.size());
  for (std::size_t i = 0; i < runs.counts.size(); ++i) {
    run_length::put_number(text, std::int64_t{runs.counts[i]} - (i < run_length::kPlainRuns ? 0 : runs.counts[i - 2]));
  }
  return text;
}

std::optional<RunLengths> decompress_runs(std::string_view text, Size frame) {
  std::int64_t left = std::int64_t{frame.width} * frame.height;
  if (frame.width <= 0 || frame.height <= 0 || left > INT32_MAX) return std::nullopt;
  RunLengths runs{frame};
  while (!text.empty()) {
    const std::optional<std::int64_t> number = run_length::take_number(text);
    if (!number) return std::nullopt;
    const std::size_t index = runs.counts.size();
    const std::int64_t count = *number + (index < run_length::kPlainRuns ? 0 : runs.counts[index - 2]);
    if (count < 0 || count > left) return std::nullopt;
    left -= count;
    runs.counts.push_back(static_cast<std::uint32_t>(count));
  }
  return left == 0 ? std::optional(std::move(runs)) : std::nullopt;
}

std::vector<Rect> strips_of(const RunLengths& runs) {
  std::vector<Rect> strips;
  const int height = runs.frame.height;
  int place = 0;
  bool is_inside = false;
  for (const std::uint32_t count : runs.counts) {
    const int end = place + static_cast<int>(count);
    while (is_inside && place < end) {
      const int length = std::min(end - place, height - place % height);
      strips.push_back({place / height, place % height, 1, length});
      place += length;
    }
    place = end;
    is_inside = !is_inside;
  }
  return strips;
}

Mask mask_of(const RunLengths& runs) {
  const std::vector<Rect> strips = strips_of(runs);
  Box around = strips.empty() ? Box() : box_around(strips.front());
  for (const Rect& strip : strips) around = hull_of(around, box_around(strip));
  const Rect cells = pixels_in(around.grown(1, 1));
  MaskGrid grid{cells.size()};
  grid.values.assign(static_cast<std::size_t>(cells.width) * cells.height, -INT8_MAX);
  for (const Rect& strip : strips) {
    for (int y = strip.y; y < strip.bottom(); ++y) {
      grid.values[static_cast<std::size_t>(y - cells.y) * cells.width + (strip.x - cells.x)] = INT8_MAX;
    }
  }
  return {std::make_shared<const MaskGrid>(std::move(grid)), box_around(cells)};
}

}  // namespace gsttorch
