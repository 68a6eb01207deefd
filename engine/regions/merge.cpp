#include "engine/regions/merge.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <functional>
#include <iterator>
#include <map>
#include <optional>
#include <span>
#include <tuple>
#include <utility>

#include "engine/core/overlapping_pairs.hpp"
#include "engine/regions/footprint.hpp"
#include "engine/regions/joining.hpp"

namespace gsttorch {
namespace {

constexpr float kSameIou = 0.5F;    // Above this, two views have seen one object.
constexpr float kTwinIou = 0.7F;    // Above this, two whole objects are one, even if a view gave both.
constexpr float kPartShare = 0.7F;  // A piece with this much of it in an object is part of that object.
// A faint box must not take the place of a confident piece. It needs this share of the piece's confidence.
constexpr float kLeastTrust = 0.25F;
// A tile's box is a misreading of a larger object if it fills this much of the tile, has this much of itself in that
// object, and at most this share of its confidence.
constexpr float kMisreadFill = 1.0F / 3;
constexpr float kMisreadShare = 0.5F;
constexpr float kMisreadTrust = 0.5F;
// If it is cut and nearly fills the tile, it says nothing of where an object ends, so a smaller share is enough.
constexpr float kFullFill = 0.8F;
constexpr float kMisreadShareIfFull = 0.1F;
// A model's box may stop short of the edge that cuts it, by these shares of the window and of the box.
constexpr float kSeamShare = 0.01F;
constexpr float kSeamShareOfBox = 0.03F;
constexpr std::size_t kPiecesPerObject = 5;  // Four tiles and the whole frame.
constexpr std::size_t kLeastPieces = 1000;

// One view's detection of an object.
struct ViewPiece {
  const Detection* object = nullptr;
  int view = 0;
  Box window;
  Box reach;            // The window and a narrow strip around it, so that even windows that only touch overlap.
  Footprint footprint;  // It goes on to the edge of `reach` wherever it is cut.
  bool is_cut = false;  // It ends at an edge of the window, so the object may go on there.

  float confidence() const { return object->confidence; }
  Footprint exact() const { return {object->box, object->rotated}; }
};

ViewPiece piece_of(const Detection& object, int view, const Box& window, const Box& picture) {
  const float strip = std::max(2.0F, kSeamShare * std::max(window.width(), window.height()));
  ViewPiece piece{&object, view, window, window.grown(strip, strip), {object.box, object.rotated}};
  const auto extend = [&](float Box::* edge, float length) {
    if (window.*edge == picture.*edge || std::abs(object.box.*edge - window.*edge) > strip + kSeamShareOfBox * length)
      return;
    piece.footprint.box.*edge = piece.reach.*edge;
    piece.is_cut = true;
  };
  extend(&Box::left, object.box.width());
  extend(&Box::right, object.box.width());
  extend(&Box::top, object.box.height());
  extend(&Box::bottom, object.box.height());
  if (std::optional<RotatedBox>& rotated = piece.footprint.rotated; rotated && piece.is_cut)
    (rotated->width > rotated->height ? rotated->width : rotated->height) += 4 * strip;
  return piece;
}

struct MergeOutcome {
  MergedObject merged;
  bool is_joined = false;  // No view saw it whole.
  bool is_cut = false;     // It still ends at a seam, and no view saw the rest.
  Box reach;               // Of its best piece.
  Box widest;              // The largest window in which it was seen.
  bool is_repeat = false;
  bool is_fragment = false;  // It is a repeat, but not a twin.

  float confidence() const { return merged.object.confidence; }
  Footprint footprint() const { return {merged.object.box, merged.object.rotated}; }

  bool is_larger_than(const Box& tile) const {
    return merged.object.box.width() > tile.width() || merged.object.box.height() > tile.height();
  }

  // A tile may show too little of an object to match it, such as one hand. In a close view of a large object, a model
  // also sees things that are not there, as when a car's door looks like a suitcase.
  bool is_part_of(const MergeOutcome& other) const {
    const Box& larger = other.merged.object.box;
    const bool is_related =
        merged.object.class_id == other.merged.object.class_id || (!other.is_joined && other.is_larger_than(reach));
    return is_cut && is_related && other.confidence() >= kLeastTrust * confidence() &&
           overlap_of(larger, reach) != larger && other.footprint().area() > footprint().area() &&
           footprint().share_in(other.footprint()) > kPartShare;
  }

  // A model that sees a corner of a large object may draw a faint box around it and the background, which need not end
  // at a seam. If a real object were that large, the view that saw the other one whole would have seen it too.
  bool is_misreading_of(const MergeOutcome& other) const {
    if (merged.object.class_id != other.merged.object.class_id || other.is_joined || !other.is_larger_than(widest))
      return false;
    const float fill = footprint().area() / widest.area();
    const float least_share = is_cut && fill > kFullFill ? kMisreadShareIfFull : kMisreadShare;
    return confidence() <= kMisreadTrust * other.confidence() && fill > kMisreadFill &&
           footprint().share_in(other.footprint()) > least_share;
  }

  // Each view may have given two boxes for one object.
  bool is_twin_of(const MergeOutcome& other) const {
    const float limit = is_joined != other.is_joined ? kSameIou : kTwinIou;
    return merged.object.class_id == other.merged.object.class_id && footprint().iou(other.footprint()) > limit &&
           merged.views != other.merged.views;
  }
};

// The most confident results come first.
void mark_repeats(std::span<MergeOutcome> results) {
  std::vector<Box> boxes(results.size());
  std::ranges::transform(results, boxes.begin(), [](const MergeOutcome& result) { return result.merged.object.box; });
  // The better and the worse of a pair, the one to drop, and whether it is a fragment.
  std::vector<std::tuple<int, int, int, bool>> repeats;
  for_overlapping_pairs(boxes, [&](int better, int worse) {
    if (results[better].is_part_of(results[worse])) {
      repeats.emplace_back(better, worse, better, true);
    } else if (results[worse].is_part_of(results[better]) || results[worse].is_misreading_of(results[better])) {
      repeats.emplace_back(better, worse, worse, true);
    } else if (results[worse].is_twin_of(results[better])) {
      repeats.emplace_back(better, worse, worse, false);
    }
  });
  std::ranges::sort(repeats);
  for (const auto& [better, worse, repeat, is_fragment] : repeats) {
    if (results[better].is_repeat || results[worse].is_repeat) continue;
    results[repeat].is_repeat = true;
    results[repeat].is_fragment = is_fragment;
  }
}

// The pieces of one class, the most confident first.
class ClassMerger {
 public:
  ClassMerger(std::vector<ViewPiece> pieces, ViewKind kind) : pieces_(std::move(pieces)), kind_(kind) {
    groups_.reserve(pieces_.size());
    group_of_.reserve(pieces_.size());
    for (int i = 0; i < std::ssize(pieces_); ++i) {
      groups_.push_back({{i}, {pieces_[i].view}, pieces_[i].is_cut ? std::nullopt : std::optional(i)});
      group_of_.push_back(i);
    }
  }

  void merge_into(std::vector<MergeOutcome>& results) && {
    for (const Match& match : best_matches()) unite(group_of_[match.first], group_of_[match.second]);
    for (Group& group : groups_) {
      if (!group.members.empty()) results.push_back(result_of(std::move(group)));
    }
  }

 private:
  // The pieces of one object.
  struct Group {
    std::vector<int> members;  // In rising order, as are the views.
    std::vector<int> views;
    std::optional<int> whole;  // The best member that is not cut.
  };

  struct Match {
    float weight = 0;
    int first = 0;
    int second = 0;
  };

  // Two views can agree only on what both of them see. The result is 0 unless they do.
  float agreement(const ViewPiece& a, const ViewPiece& b) const {
    if (!a.is_cut && !b.is_cut) {
      const float iou = a.footprint.iou(b.footprint);
      return iou > kSameIou ? iou : 0;
    }
    const Box common = overlap_of(a.reach, b.reach);
    const float iou = a.footprint.inside(common).iou(b.footprint.inside(common));
    if (iou <= kSameIou) return 0;
    const float inside = std::max(a.footprint.share_in(b.footprint), b.footprint.share_in(a.footprint));
    const bool is_piece_of_whole = a.is_cut != b.is_cut && inside > kPartShare;
    if (kind_ == ViewKind::crop && !is_piece_of_whole && a.exact().iou(b.exact()) <= kSameIou) return 0;
    // A narrow strip says less than a whole piece does.
    return iou * std::sqrt(inside);
  }

  std::vector<Match> best_matches() const {
    std::vector<Box> boxes(pieces_.size());
    std::ranges::transform(pieces_, boxes.begin(), [](const ViewPiece& piece) { return piece.footprint.box; });
    std::vector<Match> matches;
    for_overlapping_pairs(boxes, [&](int first, int second) {
      const ViewPiece& a = pieces_[first];
      const ViewPiece& b = pieces_[second];
      const float agreed = a.view != b.view ? agreement(a, b) : 0;
      if (agreed > 0) matches.push_back({agreed * std::sqrt(a.confidence() * b.confidence()), first, second});
    });
    std::ranges::stable_sort(matches, std::greater(), &Match::weight);
    return matches;
  }

  bool can_unite(const Group& a, const Group& b) const {
    const auto is_in_b = [&](int view) { return std::ranges::binary_search(b.views, view); };
    if (std::ranges::any_of(a.views, is_in_b)) return false;
    if (a.whole && b.whole) return pieces_[*a.whole].footprint.iou(pieces_[*b.whole].footprint) > kSameIou;
    const auto is_trusted = [&](const Group& one, const Group& other) {
      return !one.whole ||
             pieces_[*one.whole].confidence() >= kLeastTrust * pieces_[other.members.front()].confidence();
    };
    return is_trusted(a, b) && is_trusted(b, a);
  }

  void unite(int first, int second) {
    if (first == second || !can_unite(groups_[first], groups_[second])) return;
    Group& kept = groups_[std::min(first, second)];
    const Group added = std::exchange(groups_[std::max(first, second)], {});
    const auto add_sorted = [](std::vector<int>& to, const std::vector<int>& more) {
      const auto middle = to.insert(to.end(), more.begin(), more.end());
      std::inplace_merge(to.begin(), middle, to.end());
    };
    add_sorted(kept.members, added.members);
    add_sorted(kept.views, added.views);
    if (added.whole) kept.whole = std::min(kept.whole.value_or(*added.whole), *added.whole);
    for (const int member : added.members) group_of_[member] = std::min(first, second);
  }

  MergeOutcome result_of(Group group) const {
    const ViewPiece& base = pieces_[group.whole.value_or(group.members.front())];
    std::vector<ObjectPiece> parts{{base.object, base.window}};
    Box seen = base.object->box;
    Box reach = base.footprint.box;
    for (const int member : group.members) {
      const ViewPiece& piece = pieces_[member];
      if (&piece == &base || !piece.is_cut || kind_ == ViewKind::crop) continue;
      const bool adds =
          base.is_cut ? piece.confidence() >= kLeastTrust * base.confidence()
                      : piece.confidence() > base.confidence() && piece.exact().share_in(base.exact()) < kPartShare;
      if (!adds) continue;
      parts.push_back({piece.object, piece.window});
      seen = hull_of(seen, piece.object->box);
      reach = hull_of(reach, piece.footprint.box);
    }
    const int widest = std::ranges::max(group.members, {}, [&](int member) { return pieces_[member].window.area(); });
    return {.merged = {parts.size() > 1 ? joined(parts) : *base.object, std::move(group.views)},
            .is_joined = base.is_cut,
            .is_cut = base.is_cut && reach != seen,
            .reach = base.reach,
            .widest = pieces_[widest].window};
  }

  std::vector<ViewPiece> pieces_;
  ViewKind kind_;
  std::vector<Group> groups_;  // One that has been added to another is empty.
  std::vector<int> group_of_;  // For each piece.
};

// The most confident pieces come first.
MergedViews merge_pieces(std::span<const ViewPiece> pieces, ViewKind kind) {
  std::map<std::optional<int>, std::vector<ViewPiece>> classes;
  for (const ViewPiece& piece : pieces) classes[piece.object->class_id].push_back(piece);
  std::vector<MergeOutcome> results;
  for (auto& [id, of_class] : classes) ClassMerger(std::move(of_class), kind).merge_into(results);
  std::ranges::stable_sort(results, std::greater(), &MergeOutcome::confidence);
  if (kind == ViewKind::tile) mark_repeats(results);
  MergedViews merged;
  for (MergeOutcome& result : results) {
    if (result.is_fragment) {
      merged.fragments.push_back(std::move(result.merged.object));
    } else if (!result.is_repeat) {
      merged.objects.push_back(std::move(result.merged));
    }
  }
  return merged;
}

}  // namespace

MergedViews merge_views(std::span<const ViewObjects> views, const Box& picture, ViewKind kind, std::size_t wanted) {
  std::vector<ViewPiece> pieces;
  for (int view = 0; view < std::ssize(views); ++view) {
    for (const Detection& object : views[view].objects)
      pieces.push_back(piece_of(object, view, views[view].window, picture));
  }
  std::ranges::stable_sort(pieces, std::greater(), &ViewPiece::confidence);
  // At a low threshold, most pieces are far too faint to be among the wanted objects.
  for (std::size_t taken = kPiecesPerObject * wanted + kLeastPieces;; taken *= 2) {
    MergedViews merged = merge_pieces(std::span(pieces).first(std::min(taken, pieces.size())), kind);
    if (taken >= pieces.size() || merged.objects.size() > 2 * wanted) return merged;
  }
}

}  // namespace gsttorch
