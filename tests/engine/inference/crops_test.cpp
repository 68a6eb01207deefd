#include "engine/inference/crops.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numbers>
#include <random>
#include <set>
#include <vector>

#include "engine/core/object_geometry.hpp"
#include "tests/support/common.hpp"

namespace gsttorch::test::crops {
namespace {

using testing::ElementsAre;

constexpr Size kFrame{640, 480};
constexpr CropStyle kFaceStyle{OutputKind::embedding, {112, 112}};
constexpr CropStyle kLineStyle{OutputKind::text, {320, 32}};
constexpr std::array<Position, 5> kArcFace{
    {{38.7946F, 52.1963F}, {74.0318F, 52.0014F}, {56.5252F, 72.2366F}, {42.0493F, 92.8655F}, {71.2299F, 92.7041F}}};
constexpr std::array<Position, 4> kPlate{{{200, 110}, {320, 130}, {318, 156}, {203, 144}}};

Detection with_points(std::span<const Position> points, float room = 0) {
  Detection object{.box = {points[0].x, points[0].y, points[0].x, points[0].y}};
  for (const Position point : points) {
    object.box = hull_of(object.box, {point.x, point.y, point.x, point.y});
    object.keypoints.push_back({point});
  }
  object.box = object.box.grown(room, room);
  return object;
}

View view_of(const Detection& object, const CropStyle& style, const View& picture = whole(kFrame)) {
  const std::optional<View> view = crop_view(object, picture, style);
  if (!view) throw std::runtime_error("The object has no crop");
  return *view;
}

// From a point of the crop, in shares of its size, to the frame.
Position in_frame(const View& view, float across, float down) {
  return input_to_frame(fit(view, {1000, 1000}, Resize::stretch))(Position{1000 * across, 1000 * down});
}

auto is_at(Position point) {
  return testing::FieldsAre(testing::FloatNear(point.x, 0.05F), testing::FloatNear(point.y, 0.05F));
}

void expect_corners(const View& view, const std::array<Position, 4>& corners) {
  EXPECT_THAT((std::array{in_frame(view, 0, 0), in_frame(view, 1, 0), in_frame(view, 1, 1), in_frame(view, 0, 1)}),
              ElementsAre(is_at(corners[0]), is_at(corners[1]), is_at(corners[2]), is_at(corners[3])));
}

TEST(CropView, IsTheRoundedBoxWithinThePicture) {
  const Detection object = object_at("", 0, 1, 100.4F, 50.6F, 40, 80);
  EXPECT_EQ(view_of(object, {}).area, (Rect{100, 51, 40, 80}));
  EXPECT_EQ(view_of(object, {.margin = 0.25F}).area, (Rect{90, 31, 60, 120}));
  EXPECT_EQ(view_of(object, {}, View{{120, 0, 200, 100}}).area, (Rect{120, 51, 20, 49}));
  EXPECT_EQ(view_of(object, {}, View{{140, 0, 200, 100}}).area, (Rect{140, 50, 1, 50}));
  EXPECT_EQ(view_of(object_at("", 0, 1, 639.8F, 479.8F, 0.1F, 0.1F), {}).area, (Rect{639, 479, 1, 1}));
  EXPECT_FALSE(crop_view(object, View{{141, 0, 200, 100}}, {}));
}

TEST(CropView, PutsAFacesPointsOnTheTemplate) {
  for (const float angle : {0.0F, 0.5F, -1.2F, 3.0F}) {
    const float cosine = 1.5F * std::cos(angle);
    const float sine = 1.5F * std::sin(angle);
    Detection face = moved(with_points(kArcFace, 25), {{cosine, -sine, 300, sine, cosine, 240, 0, 0, 1}});
    const View view = view_of(face, kFaceStyle);
    const View narrow = view_of(face, {OutputKind::embedding, {96, 112}});
    for (std::size_t i = 0; i < kArcFace.size(); ++i) {
      EXPECT_THAT(in_frame(view, kArcFace[i].x / 112, kArcFace[i].y / 112), is_at(face.keypoints[i].position));
      EXPECT_THAT(in_frame(narrow, (kArcFace[i].x - 8) / 96, kArcFace[i].y / 112), is_at(face.keypoints[i].position));
    }
    // A mirror swaps left and right.
    std::swap(face.keypoints[0], face.keypoints[1]);
    std::swap(face.keypoints[3], face.keypoints[4]);
    EXPECT_THAT(in_frame(view_of(face, kFaceStyle), 0, 0), is_at(in_frame(view, 0, 0)));
  }
}

TEST(CropView, SeesAPlateFromTheFrontWhateverTheOrderOfItsCorners) {
  std::array order{0, 1, 2, 3};
  for (bool more = true; more; more = std::ranges::next_permutation(order).found) {
    const std::array points{kPlate[order[0]], kPlate[order[1]], kPlate[order[2]], kPlate[order[3]]};
    expect_corners(view_of(with_points(points), kLineStyle), kPlate);
  }
  EXPECT_FALSE(view_of(with_points(kPlate), {.align = false}).warp);
}

TEST(CropView, TurnsARotatedBoxUprightAndAlongALongInput) {
  constexpr float kQuarter = std::numbers::pi_v<float> / 2;
  const RotatedBox box{{300, 200}, 120, 30, 0.4F};
  const auto view_with = [&](RotatedBox rotated, const CropStyle& style) {
    return view_of({.box = box.enclosing(), .rotated = rotated}, style);
  };
  expect_corners(view_with(box, kFaceStyle), box.corners());
  expect_corners(view_with({box.centre, 120, 30, 0.4F + 2 * kQuarter}, kFaceStyle), box.corners());
  expect_corners(view_with({box.centre, 30, 120, 0.4F + kQuarter}, kLineStyle), box.corners());
  const RotatedBox person{{300, 200}, 30, 120, -0.2F};
  expect_corners(view_with({box.centre, 120, 30, kQuarter - 0.2F}, {.input = {128, 256}}), person.corners());
}

TEST(CropView, ShowsTheSameCropHoweverTheFrameIsStored) {
  const RotatedBox box{{300, 200}, 120, 30, 0.4F};
  const std::array objects{with_points(kPlate), with_points(kArcFace, 25),
                           Detection{.box = box.enclosing(), .rotated = box}, object_at("", 0, 1, 10, 20, 30, 40)};
  for (int turn = 0; turn < 8; ++turn) {
    const Orientation orientation{(turn & 1) != 0, (turn & 2) != 0, (turn & 4) != 0};
    View picture = whole(orientation.turn(kFrame));
    picture.orientation = orientation;
    picture.area.width /= 2;
    picture.pixel_aspect = 2;
    const Homography to_stored = input_to_frame(fit(picture, kFrame, Resize::stretch));
    for (const Detection& object : objects) {
      const View upright = view_of(object, kFaceStyle);
      const View stored = view_of(moved(object, to_stored), kFaceStyle, picture);
      // Pixels that are not square turn a rotated box into a parallelogram, which no box can stand for.
      const float tolerance = object.rotated ? 12 : 0.1F;
      for (const auto& [across, down] : {Position{0, 0}, Position{1, 0}, Position{1, 1}}) {
        const Position found = in_frame(stored, across, down);
        const Position expected = to_stored(in_frame(upright, across, down));
        EXPECT_LT(std::hypot(found.x - expected.x, found.y - expected.y), tolerance) << turn;
      }
    }
  }
}

TEST(CropView, UsesTheBoxIfThePointsAreOfNoUse) {
  const auto is_aligned = [](std::vector<Position> points, float confidence = 1) {
    Detection object = with_points(points);
    object.box = {200, 100, 320, 160};
    object.keypoints.back().confidence = confidence;
    return view_of(object, kFaceStyle).warp.has_value();
  };
  EXPECT_TRUE(is_aligned({kPlate.begin(), kPlate.end()}));
  EXPECT_FALSE(is_aligned({kPlate.begin(), kPlate.end()}, 0.05F));
  EXPECT_FALSE(is_aligned(std::vector<Position>(4, {250, 130})));
  EXPECT_FALSE(is_aligned(std::vector<Position>(5, {250, 130})));
  EXPECT_FALSE(is_aligned(std::vector<Position>(17, {250, 130})));
  EXPECT_FALSE(is_aligned({{200, 100}, {240, 120}, {280, 140}, {320, 160}}));
  EXPECT_FALSE(is_aligned({{200, 100}, {320, 100}, {260, 110}, {260, 160}}));
  EXPECT_FALSE(is_aligned({{200, 100}, {320, 100}, {320, 160}, {NAN, 160}}));
  EXPECT_FALSE(is_aligned({{200, 130}, {230, 130}, {260, 130}, {290, 130}, {320, 130}}));
}

TEST(CropView, AlwaysLiesInThePictureAndHasAFiniteMapping) {
  std::mt19937 random(7);
  const auto number = [&](float most) { return std::uniform_real_distribution<float>(0, most)(random); };
  const View picture{{40, 30, 500, 400}};
  int warped = 0;
  for (int round = 0; round < 3000; ++round) {
    const float side = std::exp(number(9) - 2);
    const Position corner{number(700) - 60, number(540) - 60};
    std::vector<Position> points(4 + round % 2);
    for (Position& point : points) point = {corner.x + number(side), corner.y + number(side)};
    Detection object = with_points(points);
    if (round % 3 == 0) object.rotated = {corner, number(side), number(side), number(7)};
    const std::optional<View> view = crop_view(object, picture, {.margin = round % 4 == 0 ? number(2) : 0});
    if (!view) continue;
    ASSERT_GT(view->area.width * view->area.height, 0);
    ASSERT_EQ(intersection(view->area, picture.area), view->area);
    ASSERT_TRUE(std::isfinite(in_frame(*view, 0, 0).x + in_frame(*view, 1, 1).y));
    warped += view->warp ? 1 : 0;
  }
  EXPECT_GT(warped, 500);
}

std::vector<Detection> crowd(int count, int tracked) {
  std::vector<Detection> objects;
  objects.reserve(count);
  for (int i = 0; i < count; ++i) {
    const auto place = static_cast<float>(i);
    objects.push_back(object_at("person", 0, 1, 10 * place, 0, 10, 10 + place,
                                i < tracked ? std::optional<std::uint64_t>(i + 1) : std::nullopt));
  }
  return objects;
}

TEST(CropPlanner, TakesTheLargestOfTheChosenClassFirst) {
  std::vector<Detection> objects = crowd(4, 0);
  objects[2].label = "car";
  const CropPlan plan = CropPlanner().plan(objects, whole(kFrame), {ClassChoice("Person"), {}, 2});
  EXPECT_THAT(plan.parents, ElementsAre(3, 1));
  EXPECT_THAT(plan.skipped, ElementsAre(0));
  EXPECT_EQ(plan.views.at(1).area, (Rect{10, 0, 10, 11}));
}

TEST(CropPlanner, GivesEveryObjectItsTurnUnderACap) {
  constexpr int kObjects = 12;
  for (const int cap : {1, 4, 5}) {
    for (const int tracked : {0, 3, 9, kObjects}) {
      CropPlanner planner;
      const std::vector<Detection> objects = crowd(kObjects, tracked);
      std::vector<int> turns(kObjects);
      for (int frame = 0; frame < 120; ++frame) {
        const CropPlan plan = planner.plan(objects, whole(kFrame), {{}, {}, cap});
        ASSERT_EQ(plan.skipped.size(), kObjects - cap);
        for (const std::size_t parent : plan.parents) ++turns.at(parent);
      }
      const bool is_mixed = tracked > 0 && tracked < kObjects;
      EXPECT_THAT(turns, testing::Each(testing::Ge(is_mixed ? 6 * cap : 9 * cap))) << cap << ' ' << tracked;
    }
  }
}

TEST(CropPlanner, LetsEveryObjectLeadAJobThatOverloadMayCutShort) {
  for (const int tracked : {0, 6}) {
    CropPlanner planner;
    std::map<std::size_t, int> leads;
    for (int frame = 0; frame < 6; ++frame) ++leads[planner.plan(crowd(6, tracked), whole(kFrame), {}).parents.at(0)];
    EXPECT_EQ(leads.size(), 6) << tracked;
  }
}

TEST(CropPlanner, HasNoCapByDefaultAndSoonReachesWhatOverloadLeftOut) {
  for (const int count : {60, 144, 150}) {
    for (const int tracked : {0, count}) {
      std::vector<Detection> objects = crowd(count, tracked);
      for (Detection& object : objects) object.box = {0, 0, 10, 10};
      for (const int passes : {5, 20, 50}) {
        CropPlanner planner;
        std::set<std::size_t> seen;
        for (int frame = 0; frame < 3 * count / passes; ++frame) {
          const CropPlan plan = planner.plan(objects, whole(kFrame), {});
          ASSERT_EQ(plan.parents.size(), count);
          seen.insert(plan.parents.begin(), plan.parents.begin() + passes);
        }
        EXPECT_EQ(seen.size(), count) << tracked << ' ' << passes;
      }
    }
  }
}

}  // namespace
}  // namespace gsttorch::test::crops
