#include "engine/render/redaction/unseen.hpp"

#include <array>
#include <cmath>

#include "engine/core/view.hpp"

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

// Whether we know the place of every object that the model would have found.
bool is_complete(const CoverageEntry& entry) {
  using enum CoverageEntry::Kind;
  return (entry.kind == inferred || entry.kind == bridged || entry.kind == imported) && !entry.truncated &&
         entry.located;
}

PixelSet unseen_for(const std::vector<CoverageEntry>& coverage, const ClassChoice& one_class) {
  PixelSet unseen;
  PixelSet beneath;
  for (const CoverageEntry& entry : coverage) {
    if (entry.kind == CoverageEntry::Kind::picture) {
      beneath = unseen;
      unseen.add(nearest_pixels(entry.visible));
    }
    const std::array vocabulary{entry.vocabulary.get()};
    if (!is_complete(entry) || (vocabulary[0] != nullptr && !one_class.is_reported_by(vocabulary))) continue;
    unseen.remove(nearest_pixels(overlap_of(entry.region, entry.visible)));
    if (entry.translucent) unseen.add(beneath);
  }
  return unseen;
}

}  // namespace

Unseen unseen_areas(const FrameAnalysis& analysis, const ClassChoice& classes) {
  PixelSet pictures;
  for (const ClassChoice& one_class : classes.one_by_one()) pictures.add(unseen_for(analysis.coverage, one_class));
  PixelSet margins;
  margins.add(whole(analysis.frame).area);
  for (const CoverageEntry& entry : analysis.coverage) {
    const Rect area = nearest_pixels(entry.visible);
    const bool is_picture = entry.kind == CoverageEntry::Kind::picture;
    if (classes.is_all() && !is_picture && !is_complete(entry)) pictures.add(area);
    if (is_picture || is_complete(entry)) margins.remove(area);
  }
  return {pictures.parts(), margins.parts()};
}

}  // namespace gsttorch
