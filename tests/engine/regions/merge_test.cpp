// The merging of what several views of a frame show, with a perfect detector in place of a model.
#include "engine/regions/merge.hpp"

#include <algorithm>
#include <cmath>
#include <memory>
#include <random>
#include <set>
#include <utility>
#include <vector>

#include "engine/core/overlapping_pairs.hpp"
#include "engine/regions/footprint.hpp"
#include "engine/regions/parents.hpp"
#include "engine/regions/tiling.hpp"
#include "tests/support/common.hpp"

namespace gsttorch::test::merge_test {
namespace {

using testing::ElementsAre;
using testing::SizeIs;
using testing::UnorderedElementsAre;

constexpr Size kFrame{1920, 1080};
constexpr Box kLeft{0, 0, 640, 640};
constexpr Box kRight{512, 0, 1152, 640};
constexpr Box kBoth{0, 0, 1152, 640};

Detection person(const Box& box, float confidence = 0.8F) {
  return {.label = "person", .class_id = 0, .confidence = confidence, .box = box};
}

auto is_person(Rect box) {
  return is_object("person", box, 0.01F);
}

ViewObjects seen_through(const Box& window, const std::vector<Box>& truth) {
  ViewObjects view{window};
  for (const Box& box : truth) {
    if (const Box part = overlap_of(box, window); part.area() > 0) view.objects.push_back(person(part));
  }
  return view;
}

std::vector<Detection> merged(const std::vector<ViewObjects>& views, const Box& picture,
                              ViewKind kind = ViewKind::tile) {
  std::vector<Detection> objects;
  for (MergedObject& each : merge_views(views, picture, kind, 100).objects) objects.push_back(std::move(each.object));
  return objects;
}

std::vector<Detection> in_tiles(const std::vector<Box>& truth, float overlap, bool whole_frame_sees) {
  std::vector<ViewObjects> views{seen_through(whole_box(kFrame), whole_frame_sees ? truth : std::vector<Box>())};
  for (const View& tile : tiles_of(whole(kFrame), {640, 640}, overlap))
    views.push_back(seen_through(box_around(tile.area), truth));
  return merged(views, whole_box(kFrame));
}

TEST(TileMerge, GivesEachObjectOnceWhereverTheSeamsLie) {
  std::mt19937 random(1);
  const auto between = [&](int low, int high) { return std::uniform_int_distribution(low, high)(random); };
  for (int round = 0; round < 120; ++round) {
    std::vector<Box> truth;
    for (int tries = 0; tries < 30; ++tries) {
      const int most = tries < 2 ? 1000 : 150;
      const Size size{between(20, most), between(20, most)};
      const Box box = box_around(
          {between(0, kFrame.width - size.width), between(0, kFrame.height - size.height), size.width, size.height});
      const auto touches = [&](const Box& other) { return other.grown(4, 4).intersection_area(box) > 0; };
      if (std::ranges::none_of(truth, touches)) truth.push_back(box);
    }
    const std::vector<Detection> found = in_tiles(truth, round % 3 == 0 ? 0.5F : 0.2F, round % 2 == 0);
    EXPECT_THAT(found, SizeIs(truth.size())) << round;
    for (const Box& box : truth) EXPECT_EQ(std::ranges::count(found, box, &Detection::box), 1) << round;
  }
}

TEST(TileMerge, JoinsPiecesEvenIfTilesDoNotOverlap) {
  EXPECT_THAT(in_tiles({{300, 200, 1500, 900}}, 0, false), ElementsAre(is_person({300, 200, 1200, 700})));
}

TEST(TileMerge, KeepsNeighboursApartAtEveryPlace) {
  for (int x = 300; x < 900; x += 23) {
    for (const auto& [width, step] : {std::pair{40, 40}, {40, 24}, {260, 260}, {260, 190}}) {
      const Rect first{x, 100, width, 3 * width};
      const Rect second{x + step, 110, width, 3 * width};
      for (const bool whole_frame_sees : {false, true}) {
        EXPECT_THAT(in_tiles({box_around(first), box_around(second)}, 0.2F, whole_frame_sees),
                    UnorderedElementsAre(is_person(first), is_person(second)))
            << x << ' ' << width << ' ' << step << ' ' << whole_frame_sees;
      }
    }
  }
}

TEST(TileMerge, KeepsAChildWhoStandsInFrontOfAnAdult) {
  EXPECT_THAT(in_tiles({{300, 50, 900, 1000}, {400, 400, 700, 990}}, 0.2F, false),
              UnorderedElementsAre(is_person({300, 50, 600, 950}), is_person({400, 400, 300, 590})));
}

TEST(TileMerge, DropsAPieceThatShowsLittleOfItsObjectButNoOtherClass) {
  Detection bag = person({512, 300, 560, 340});
  bag.label = "bag";
  bag.class_id = 1;
  EXPECT_THAT(merged({{kBoth, {person({200, 20, 560, 620})}}, {kRight, {person(bag.box, 0.9F), bag}}}, kBoth),
              ElementsAre(is_person({200, 20, 360, 600}), is_object("bag", {512, 300, 48, 40}, 0)));
}

TEST(TileMerge, LeavesAFragmentOfALargeObjectToRedactionWhateverItsClass) {
  Detection bus = person({20, 20, 1100, 620});
  bus.label = "bus";
  bus.class_id = 5;
  const std::vector<ViewObjects> views{{kBoth, {bus}},
                                       {kLeft, {person({300, 40, 640, 600}), person({50, 50, 90, 150})}}};
  EXPECT_THAT(merged(views, kBoth), UnorderedElementsAre(bus, is_person({50, 50, 40, 100})));
  EXPECT_THAT(merge_views(views, kBoth, ViewKind::tile, 100).fragments, ElementsAre(is_person({300, 40, 340, 560})));
}

TEST(TileMerge, LeavesAFragmentOfTheSameClassToRedactionButNoTwin) {
  const Detection adult = person({200, 20, 560, 620});
  const MergedViews part =
      merge_views(std::vector<ViewObjects>{{kBoth, {adult}}, {kRight, {person({512, 300, 570, 340}, 0.9F)}}}, kBoth,
                  ViewKind::tile, 100);
  EXPECT_THAT(part.objects, SizeIs(1));
  EXPECT_THAT(part.fragments, ElementsAre(is_person({512, 300, 58, 40})));
  const MergedViews twins =
      merge_views(std::vector<ViewObjects>{{kBoth, {adult, person({205, 25, 560, 620}, 0.5F)}}, {kLeft, {adult}}},
                  kBoth, ViewKind::tile, 100);
  EXPECT_THAT(twins.objects, SizeIs(1));
  EXPECT_THAT(twins.fragments, testing::IsEmpty());
}

TEST(TileMerge, LeavesATilesLargeFaintBoxOnASureObjectToRedaction) {
  const auto counts = [](const Detection& in_tile, bool whole_frame_sees = false) {
    std::vector<ViewObjects> views{{whole_box(kFrame), {person({280, 100, 1300, 1000}, 0.9F)}}, {kLeft, {in_tile}}};
    if (whole_frame_sees) views[0].objects.push_back(person(in_tile.box, in_tile.confidence / 2));
    const MergedViews result = merge_views(views, whole_box(kFrame), ViewKind::tile, 100);
    return std::pair<int, int>(result.objects.size(), result.fragments.size());
  };
  const Box corner{180, 20, 600, 500};
  EXPECT_EQ(counts(person(corner, 0.3F)), std::pair(1, 1));
  EXPECT_EQ(counts(person({5, 5, 640, 640}, 0.3F)), std::pair(1, 1)) << "it fills the tile";
  EXPECT_EQ(counts(person(corner, 0.3F), true), std::pair(2, 0));
  EXPECT_EQ(counts(person(corner, 0.6F)), std::pair(2, 0)) << "it is sure";
  EXPECT_EQ(counts(person({300, 200, 450, 500}, 0.3F)), std::pair(2, 0)) << "it is small";
  EXPECT_EQ(counts(person({10, 20, 360, 600}, 0.3F)), std::pair(2, 0)) << "it stands beside the other";
}

TEST(TileMerge, DoesNotTradeAConfidentPieceForAFaintBox) {
  EXPECT_THAT(merged({{kBoth, {person({500, 100, 1100, 300}, 0.02F)}}, {kLeft, {person({500, 100, 640, 300})}}}, kBoth),
              ElementsAre(is_person({500, 100, 140, 200}), is_person({500, 100, 600, 200})));
}

TEST(TileMerge, ReachesTheWantedObjectsHoweverOftenTheBestAreRepeated) {
  std::vector<Box> truth(30);
  for (int i = 0; i < 30; ++i) truth[i] = box_around({20 * i + 20, 100, 10, 10});
  std::vector<ViewObjects> views(100, seen_through(kBoth, truth));
  views.back().objects.push_back(person({0, 0, 10, 10}, 0.1F));
  EXPECT_THAT(merge_views(views, kBoth, ViewKind::tile, 30).objects, SizeIs(31));
}

// The part of a disc that lies in the window, with a cell for every four pixels.
Detection disc_through(const Box& window, Position centre, float radius) {
  Detection object = person(overlap_of(Box{centre.x, centre.y, centre.x, centre.y}.grown(radius, radius), window));
  MaskGrid grid{{160, 160}};
  for (int cell = 0; cell < 160 * 160; ++cell) {
    const auto [row, column] = std::div(cell, 160);
    const float distance = std::hypot(window.left + 4 * static_cast<float>(column) + 2 - centre.x,
                                      window.top + 4 * static_cast<float>(row) + 2 - centre.y);
    grid.values.push_back(static_cast<std::int8_t>(clamped(8 * (radius - distance), -127, 127)));
  }
  object.mask = Mask{std::make_shared<const MaskGrid>(std::move(grid)), window};
  return object;
}

TEST(TileMerge, JoinsMasksAndTakesEachKeypointFromTheTileThatShowsIt) {
  constexpr Position kCentre{580, 320};
  Detection left = disc_through(kLeft, kCentre, 250);
  Detection right = disc_through(kRight, kCentre, 250);
  left.keypoints = {{{400, 300}, 0.8F}, {{638, 310}, 0.95F}};
  right.keypoints = {{{513, 290}, 0.9F}, {{760, 300}, 0.7F}};
  const std::vector<Detection> found = merged({{kLeft, {left}}, {kRight, {right}}}, kBoth);
  ASSERT_THAT(found, ElementsAre(is_person({330, 70, 500, 500})));
  EXPECT_THAT(found[0].keypoints, ElementsAre(left.keypoints[0], right.keypoints[1]));
  const Mask mask = found[0].mask.value_or(Mask());
  ASSERT_NE(mask.grid, nullptr);
  int wrong = 0;
  for (int y = 70; y < 570; y += 3) {
    for (int x = 330; x < 830; x += 3) {
      const Position point{static_cast<float>(x), static_cast<float>(y)};
      const float depth = 250 - std::hypot(point.x - kCentre.x, point.y - kCentre.y);
      wrong += std::abs(depth) > 1 && (mask.at(point.x, point.y) > 0) != (depth > 0) ? 1 : 0;
    }
  }
  EXPECT_EQ(wrong, 0);
}

// The stretch of a ship from `start` to `end` pixels along its axis, which passes through (576, y).
Detection ship_part(float y, float start, float end, const Box& window) {
  constexpr float kAngle = 0.5F;
  const float middle = (start + end) / 2;
  const RotatedBox box{{576 + middle * std::cos(kAngle), y + middle * std::sin(kAngle)}, end - start, 30, kAngle};
  Detection object = person(overlap_of(box.enclosing(), window));
  object.rotated = box;
  return object;
}

TEST(TileMerge, JoinsRotatedBoxesAndTellsParallelOnesApart) {
  const std::vector<Detection> found =
      merged({{kLeft, {ship_part(300, -300, 73, kLeft), ship_part(336, -300, 73, kLeft)}},
              {kRight, {ship_part(336, -73, 200, kRight), ship_part(300, -73, 300, kRight)}}},
             kBoth);
  const auto is_ship = [](const Detection& truth) {
    return testing::Truly([expected = Footprint{truth.box, truth.rotated}](const Detection& object) {
      return object.rotated && std::abs(object.rotated->angle - 0.5F) < 0.01F &&
             expected.iou({object.box, object.rotated}) > 0.98F;
    });
  };
  EXPECT_THAT(found, UnorderedElementsAre(is_ship(ship_part(300, -300, 300, kBoth)),
                                          is_ship(ship_part(336, -300, 200, kBoth))));
}

TEST(CropMerge, KeepsTwoObjectsThatFillOverlappingCrops) {
  const std::vector<ViewObjects> vests{{{100, 0, 200, 300}, {person({100, 60, 200, 160})}},
                                       {{170, 0, 270, 300}, {person({170, 60, 270, 160})}}};
  EXPECT_THAT(merged(vests, kBoth, ViewKind::crop), SizeIs(2));
}

// Each parent's crop shows what lies in its box.
std::vector<std::pair<float, int>> left_edges_and_parents(std::vector<Detection> people,
                                                          const std::vector<Box>& faces) {
  std::vector<ViewObjects> crops;
  std::vector<const Detection*> parents;
  for (Detection& each : people) {
    each.id = 10 + static_cast<int>(parents.size());
    parents.push_back(&each);
    crops.push_back(seen_through(each.box, faces));
  }
  std::vector<MergedObject> children = merge_views(crops, kBoth, ViewKind::crop, 100).objects;
  choose_parents(children, parents, {});
  std::vector<std::pair<float, int>> found(children.size());
  std::ranges::transform(children, found.begin(), [](const MergedObject& child) {
    return std::pair(child.object.box.left, child.object.parent.value_or(-1));
  });
  return found;
}

TEST(CropMerge, GivesAFaceInTwoCropsToItsOwnPerson) {
  using testing::Pair;
  const Detection near = person({100, 50, 400, 600});
  EXPECT_THAT(left_edges_and_parents({person({260, 40, 330, 300}), near}, {{220, 60, 280, 130}}),
              ElementsAre(Pair(220, 11)))
      << "the first crop cuts the face";
  EXPECT_THAT(left_edges_and_parents({near, person({300, 100, 380, 330})}, {{325, 105, 355, 140}}),
              ElementsAre(Pair(325, 11)))
      << "one person's box lies in the other's";
  EXPECT_THAT(left_edges_and_parents({near, person({210, 50, 520, 600})}, {{110, 60, 170, 130}, {240, 60, 300, 130}}),
              UnorderedElementsAre(Pair(110, 10), Pair(240, 11)))
      << "both lean to the left";

  Detection posed = person({90, 50, 420, 600});
  Detection other = near;
  posed.keypoints = {{{250, 90}}};
  other.keypoints = {{{250, 400}}};
  EXPECT_THAT(left_edges_and_parents({other, posed}, {{220, 60, 280, 130}}), ElementsAre(Pair(220, 11)));
}

TEST(OverlappingPairs, AreThoseThatATestOfEveryPairFinds) {
  std::mt19937 random(2);
  std::uniform_real_distribution<float> place(-200, 800);
  std::uniform_real_distribution<float> scale(-1, 9);
  std::vector<Box> boxes{{0, 0, NAN, 5}, {0, 0, INFINITY, 5}, {3, 3, 3, 9}};
  while (boxes.size() < 400)
    boxes.push_back(Box::from_xywh(place(random), place(random), std::exp2(scale(random)), std::exp2(scale(random))));
  std::multiset<std::pair<int, int>> expected;
  for (int second = 3; second < std::ssize(boxes); ++second) {
    for (int first = 3; first < second; ++first) {
      if (boxes[first].intersection_area(boxes[second]) > 0) expected.emplace(first, second);
    }
  }
  std::multiset<std::pair<int, int>> found;
  for_overlapping_pairs(boxes, [&](int first, int second) { found.emplace(first, second); });
  EXPECT_GT(found.size(), 400U);
  EXPECT_EQ(found, expected);
}

TEST(OverlappingPairs, OfAPileGrowOnlyWithItsHeight) {
  const std::vector<Box> pile(3000, Box{10, 10, 50, 50});
  std::size_t pairs = 0;
  for_overlapping_pairs(pile, [&](int /*first*/, int /*second*/) { ++pairs; });
  EXPECT_THAT(pairs, testing::AllOf(testing::Gt(pile.size()), testing::Lt(130 * pile.size())));
}

}  // namespace
}  // namespace gsttorch::test::merge_test
