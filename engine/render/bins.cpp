#include "engine/render/bins.hpp"

#include <cstddef>
#include <utility>

namespace gsttorch {
namespace {

// `blank_bins(item, x, y)` says how many bins, from the one at (x, y) rightwards, the item surely leaves alone.
template <class Item, class BlankBins>
Bins sorted_by_bin(std::span<const Item> items, Size frame, const BlankBins& blank_bins) {
  if (items.empty()) return {};
  constexpr int kSide = Bin::kSide;
  const int columns = (frame.width + kSide - 1) / kSide;
  std::vector<int> places(static_cast<std::size_t>(columns) * ((frame.height + kSide - 1) / kSide));
  std::vector<std::pair<int, int>> touches;  // A bin's number and an item's.
  for (int item = 0; item < std::ssize(items); ++item) {
    const Rect& area = items[item].area;
    for (int row = area.y / kSide; row * kSide < area.bottom(); ++row) {
      for (int column = area.x / kSide; column * kSide < area.right();) {
        if (const int blank = blank_bins(items[item], column * kSide, row * kSide); blank > 0) {
          column += blank;
          continue;
        }
        const int bin = row * columns + column++;
        ++places[bin];
        touches.emplace_back(bin, item);
      }
    }
  }
  Bins sorted;
  int first = 0;
  for (int bin = 0; bin < std::ssize(places); ++bin) {
    const int count = std::exchange(places[bin], first);
    if (count > 0) sorted.bins.push_back({bin % columns * kSide, bin / columns * kSide, first, first + count});
    first += count;
  }
  sorted.entries.resize(touches.size());
  for (const auto& [bin, item] : touches) sorted.entries[places[bin]++] = item;
  return sorted;
}

}  // namespace

Bins sort_into_bins(std::span<const Figure> figures, const PaintData& data, Size frame) {
  return sorted_by_bin(figures, frame, [&](const Figure& figure, int x, int y) {
    const Plateau plateau = plateau_at(figure, data, x + Bin::kSide / 2, y + Bin::kSide / 2);
    return plateau.alpha == 0 ? plateau.reach / Bin::kSide : 0;
  });
}

Bins sort_into_bins(std::span<const Patch> patches, Size frame) {
  return sorted_by_bin(patches, frame, [](const Patch& /*patch*/, int /*x*/, int /*y*/) { return 0; });
}

}  // namespace gsttorch
