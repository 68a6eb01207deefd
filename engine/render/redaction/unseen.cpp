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

bool is_from_detector(const FrameAnalysis& analysis) {
  using enum FrameAnalysis::Kind;
  return analysis.kind == skipped || analysis.kind == bridged || analysis.kind == inferred || analysis.kind == imported;
}

// Whether we know the place of all that its detector would have found.
bool is_complete(const PlacedAnalysis& placed) {
  const FrameAnalysis& analysis = *placed.analysis;
  return is_from_detector(analysis) && analysis.kind != FrameAnalysis::Kind::skipped && !analysis.truncated &&
         placed.placement.known;
}

PixelSet unseen_for(std::span<const PlacedAnalysis> analyses, const ClassChoice& one_class) {
  PixelSet unseen;
  PixelSet beneath;
  for (const PlacedAnalysis& placed : analyses) {
    const PicturePlacement& placement = placed.placement;
    if (placed.begins_picture) {
      beneath = unseen;
      unseen.add(nearest_pixels(placement.area));
    }
    const std::array vocabulary{placed.analysis->vocabulary.get()};
    if (!is_complete(placed) || (vocabulary[0] != nullptr && !one_class.is_reported_by(vocabulary))) continue;
    unseen.remove(nearest_pixels(overlap_of(placement.map(placed.analysis->searched), placement.area)));
    if (placed.translucent) unseen.add(beneath);
  }
  return unseen;
}

}  // namespace

Unseen unseen_areas(std::span<const PlacedAnalysis> analyses, const ClassChoice& classes, Size frame) {
  if (analyses.empty()) return {{whole(frame).area}, {}};
  PixelSet pictures;
  for (const ClassChoice& one_class : classes.one_by_one()) pictures.add(unseen_for(analyses, one_class));
  PixelSet margins;
  margins.add(whole(frame).area);
  for (const PlacedAnalysis& placed : analyses) {
    const Rect area = nearest_pixels(placed.placement.area);
    if (classes.is_all() && is_from_detector(*placed.analysis) && !is_complete(placed)) pictures.add(area);
    if (placed.begins_picture || is_complete(placed)) margins.remove(area);
  }
  return {pictures.parts(), margins.parts()};
}

}  // namespace gsttorch
