#include "engine/render/redaction/unseen.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>
#include <span>
#include <utility>

#include "engine/core/view.hpp"
#include "engine/render/redaction/merging.hpp"

namespace gsttorch {
namespace {

// A set of pixels, as rectangles that do not overlap.
class PixelSet {
 public:
  const std::vector<Rect>& parts() const { return parts_; }

  void add(const Rect& area) {
    remove(area);
    if (area.width > 0 && area.height > 0) parts_.push_back(area);
  }

  void add(const PixelSet& other) {
    for (const Rect& part : other.parts_) add(part);
  }

  void remove(const Rect& area) {
    std::vector<Rect> left;
    for (const Rect& part : parts_) {
      const Rect hole = intersection(part, area);
      if (hole.width <= 0 || hole.height <= 0) {
        left.push_back(part);
        continue;
      }
      left.insert(left.end(), {{part.x, part.y, part.width, hole.y - part.y},
                               {part.x, hole.bottom(), part.width, part.bottom() - hole.bottom()},
                               {part.x, hole.y, hole.x - part.x, hole.height},
                               {hole.right(), hole.y, part.right() - hole.right(), hole.height}});
    }
    std::erase_if(left, [](const Rect& part) { return part.width <= 0 || part.height <= 0; });
    parts_ = std::move(left);
  }

 private:
  std::vector<Rect> parts_;
};

Rect nearest_pixels(const Box& box) {
  const auto near = [](float edge) { return static_cast<int>(std::lround(edge)); };
  return {near(box.left), near(box.top), near(box.right) - near(box.left), near(box.bottom) - near(box.top)};
}

// The entries of one picture, or of one input of a compositor.
using PictureEntries = std::span<const CoverageEntry>;

// Whether we know the place of every object that the model would have found, apart from those in its skipped areas. A
// model that looks within objects lists those areas even for a frame that it has skipped.
bool is_complete(const CoverageEntry& entry) {
  using enum CoverageEntry::Kind;
  const bool has_looked = entry.kind == inferred || entry.kind == bridged || entry.kind == imported || entry.is_within;
  return has_looked && !entry.truncated && entry.located;
}

bool looks_for(const CoverageEntry& entry, const ClassChoice& one_class) {
  return entry.vocabulary && one_class.is_reported_by(std::array{entry.vocabulary.get()});
}

Rect seen_by(const CoverageEntry& entry) {
  return nearest_pixels(overlap_of(entry.region, entry.visible));
}

// A model that sees only crops cannot stand in for one that should have seen the whole picture. Another vendor's model,
// which only supplies its parents, cannot stand in for it either.
std::vector<const CoverageEntry*> entries_that_count(PictureEntries entries, const ClassChoice& one_class) {
  const auto any_looks = [&](bool is_within) {
    return std::ranges::any_of(entries, [&](const CoverageEntry& entry) {
      return entry.is_within == is_within && looks_for(entry, one_class);
    });
  };
  const bool only_in_crops = any_looks(true) && !any_looks(false);
  std::vector<const CoverageEntry*> counted;
  for (const CoverageEntry& entry : entries) {
    if (is_complete(entry) && entry.is_within == only_in_crops && (!entry.vocabulary || looks_for(entry, one_class)))
      counted.push_back(&entry);
  }
  return counted;
}

PixelSet unseen_for(PictureEntries coverage, const ClassChoice& one_class) {
  PixelSet unseen;
  while (!coverage.empty()) {
    const PictureEntries entries(
        coverage.begin(), std::ranges::find(coverage.subspan(1), CoverageEntry::Kind::picture, &CoverageEntry::kind));
    coverage = coverage.subspan(entries.size());
    const PixelSet beneath = unseen;
    if (entries.front().kind == CoverageEntry::Kind::picture) unseen.add(nearest_pixels(entries.front().visible));
    for (const CoverageEntry* entry : entries_that_count(entries, one_class)) {
      unseen.remove(seen_by(*entry));
      if (entry->translucent) unseen.add(beneath);
    }
  }
  return unseen;
}

// What lies outside a model's region, unless others have looked there for the same classes.
PixelSet outside_region(const CoverageEntry& entry, PictureEntries coverage) {
  PixelSet outside;
  outside.add(nearest_pixels(entry.visible));
  outside.remove(seen_by(entry));
  for (const CoverageEntry& other : coverage) {
    if (outside.parts().empty()) break;
    if (is_complete(other) && other.visible == entry.visible && other.is_within == entry.is_within &&
        other.vocabulary && *other.vocabulary == *entry.vocabulary)
      outside.remove(seen_by(other));
  }
  return outside;
}

// They may be as many as the objects, so they stay out of the PixelSet.
std::vector<Rect> skipped_pixels(PictureEntries coverage, std::span<const ClassChoice> classes) {
  std::vector<Box> boxes;
  for (const CoverageEntry& entry : coverage) {
    const auto is_its_class = [&](const ClassChoice& one_class) {
      return !entry.vocabulary || looks_for(entry, one_class);
    };
    if (entry.skipped_areas.empty() || std::ranges::none_of(classes, is_its_class)) continue;
    for (const Box& area : entry.skipped_areas) {
      if (const Box shown = overlap_of(area, entry.visible); shown.area() > 0) boxes.push_back(shown);
    }
  }
  std::vector<Rect> areas;
  std::ranges::transform(merge_similar(boxes), std::back_inserter(areas), nearest_pixels);
  return areas;
}

}  // namespace

Unseen unseen_areas(const FrameAnalysis& analysis, const ClassChoice& classes) {
  const std::vector<ClassChoice> each_class = classes.one_by_one();
  const Rect all = whole(analysis.frame).area;
  PixelSet pictures;
  for (const ClassChoice& one_class : each_class) pictures.add(unseen_for(analysis.coverage, one_class));
  PixelSet margins;
  margins.add(all);
  for (const CoverageEntry& entry : analysis.coverage) {
    const Rect area = nearest_pixels(entry.visible);
    const bool is_picture = entry.kind == CoverageEntry::Kind::picture;
    if (classes.is_all() && !is_picture && !is_complete(entry)) pictures.add(area);
    if (classes.is_all() && is_complete(entry) && entry.vocabulary)
      pictures.add(outside_region(entry, analysis.coverage));
    if (is_picture || is_complete(entry)) margins.remove(area);
  }
  Unseen unseen{skipped_pixels(analysis.coverage, each_class), margins.parts()};
  unseen.pictures.insert(unseen.pictures.end(), pictures.parts().begin(), pictures.parts().end());
  if (std::ranges::find(unseen.pictures, all) != unseen.pictures.end()) unseen.pictures = {all};
  return unseen;
}

std::optional<std::string_view> why_partly_unseen(const FrameAnalysis& analysis) {
  std::optional<std::string_view> cause;
  for (const CoverageEntry& entry : analysis.coverage) {
    if (entry.kind == CoverageEntry::Kind::picture) continue;
    if (!is_complete(entry)) return std::nullopt;
    if (seen_by(entry) != nearest_pixels(entry.visible)) {
      return "All that lies outside torchdetect's region, or outside the frame's crop, is hidden, because no model has "
             "looked there.";
    }
    if (!entry.skipped_areas.empty()) {
      cause =
          "Tiles and crops that torchdetect skipped are hidden whole. Overload, inference-interval, max-crops and the "
          "parents' max-detections can each cause that.";
    }
  }
  return cause;
}

}  // namespace gsttorch
