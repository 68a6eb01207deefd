// Masks, keypoints, rotation, parents and attributes in the tracker.
#include <cmath>
#include <memory>
#include <numbers>

#include "tests/engine/analytics/track_scene.hpp"

namespace gsttorch::test::track_scene {
namespace {

using testing::ElementsAre;

constexpr float kDiagonal = std::numbers::pi_v<float> / 4;

// Ships lie side by side at 45 degrees, 22 pixels apart. `ahead` is along their length.
Detection ship(int berth, double ahead = 0, float confidence = 0.9F) {
  const double side = 22.0 * berth;
  const RotatedBox box{{static_cast<float>(400 + (ahead - side) / std::numbers::sqrt2),
                        static_cast<float>(250 + (ahead + side) / std::numbers::sqrt2)},
                       240,
                       20,
                       kDiagonal};
  return {.label = "ship", .confidence = confidence, .box = box.enclosing(), .rotated = box};
}

Detection child_of(int parent, Detection object) {
  object.parent = parent;
  return object;
}

Detection posed(double x) {
  Detection object = walker(x);
  object.mask = Mask{std::make_shared<const MaskGrid>(MaskGrid{{1, 1}, {100}}), object.box.grown(4, 4)};
  object.keypoints = {{{object.box.left + 10, 220}, 0.7F}};
  object.attributes = {{"helmet", "no", 0.8F}};
  return object;
}

TEST(TrackedGeometry, MovesWithAPredictedBoxAndIsNotSqueezedAtTheEdge) {
  Street street;
  for (int x = 220; x >= 20; x -= 20) street.show({posed(x)});
  street.skip();
  const Detection predicted = street.skip().at(0);
  EXPECT_EQ(predicted.box.left, 0);
  EXPECT_NEAR(predicted.box.right, 20, 1);
  ASSERT_TRUE(predicted.mask);
  const Box area = predicted.mask.value_or(Mask()).area;
  EXPECT_NEAR(area.left, -24, 1);
  EXPECT_NEAR(area.width(), 48, 0.1);
  EXPECT_NEAR(predicted.keypoints.at(0).position.x, -10, 1);
  EXPECT_NEAR(predicted.keypoints.at(0).position.y, 220, 0.1);
  EXPECT_EQ(predicted.attributes, posed(0).attributes);
}

TEST(TrackedGeometry, FollowsAChangeOfSize) {
  Street street;
  street.show({posed(100), ship(0)});
  const std::vector<Detection> predicted = street.skip(0, {2000, 1200});
  EXPECT_NEAR(predicted.at(0).keypoints.at(0).position.x, 220, 0.1);
  EXPECT_NEAR(predicted.at(1).rotated.value_or(RotatedBox()).width, 480, 0.1);
}

TEST(TrackedGeometry, KeepsARotatedBoxRigid) {
  Street street;
  for (int frame = 0; frame < 10; ++frame) street.show({ship(0, 10 * frame)});
  const Detection predicted = street.skip().at(0);
  const RotatedBox box = predicted.rotated.value_or(RotatedBox());
  EXPECT_NEAR(box.centre.x, 400 + 100 / std::numbers::sqrt2, 1);
  EXPECT_NEAR(box.angle, kDiagonal, 1e-4);
  EXPECT_NEAR(box.height, 20, 1e-2);
  EXPECT_EQ(predicted.box, box.enclosing());
}

TEST(RotatedTracks, GetIdsSideBySideThoughUnsure) {
  Street street;
  Ids ids;
  for (int frame = 0; frame < 5; ++frame) ids = street.show({ship(0), ship(1, 0, 0.4F), ship(2, 0, 0.3F)});
  EXPECT_THAT(ids, ElementsAre(1, 2, 3));
}

TEST(RotatedTracks, DoNotPassTheirIdsToNeighbours) {
  Street street;
  for (int frame = 0; frame < 10; ++frame) street.show({ship(0), ship(1), ship(2)});
  for (int frame = 0; frame < 10; ++frame) {
    // The first is missed, and another is found. A model may also give a box with its sides exchanged.
    Detection turned = ship(2, frame % 2 * 15, 0.9F);
    turned.rotated = RotatedBox{turned.rotated.value_or(RotatedBox()).centre, 20, 240, -kDiagonal};
    ASSERT_THAT(street.show({ship(1, 0, 0.4F), turned, ship(3)}), ElementsAre(2, 3, frame == 0 ? 0 : 4));
  }
  EXPECT_THAT(street.show({ship(0), ship(1), ship(2), ship(3)}), ElementsAre(1, 2, 3, 4));
}

TEST(TrackedChildren, NeverSwapWithTheirParents) {
  Street street;
  for (int frame = 0; frame < 20; ++frame) {
    // They have one class, and each is where the other was.
    const Detection parent = walker(100 + frame % 2 * 4);
    Detection child = child_of(0, walker(104 - frame % 2 * 4));
    child.confidence = 0.5F;
    ASSERT_THAT(street.show({parent, child}), ElementsAre(1, frame == 0 ? 0 : 2));
  }
}

TEST(TrackedChildren, FollowParentsThatOutrunThem) {
  Street street;
  const auto car = [](int x) { return object_at("car", 0, 0.9F, static_cast<float>(x), 200, 100, 200); };
  const auto plate = [](int parent, int x) {
    return child_of(parent, object_at("plate", 0, 0.9F, static_cast<float>(x + 40), 380, 20, 6));
  };
  for (int frame = 0; frame < 12; ++frame) {
    const int x = 50 + 45 * frame + frame % 2 * 20;
    ASSERT_THAT(street.show({car(x), car(x + 110), plate(0, x), plate(1, x + 110)}), ElementsAre(1, 2, 3, 4)) << frame;
  }
}

TEST(TrackedChildren, NameTheirParentsInAPredictedFrameOrNone) {
  Street street;
  for (int x = 130; x >= 30; x -= 20) {
    // The child is the most confident, and reaches further into the picture than its parent.
    Detection child = child_of(1, walker(x + 35, 210, 50));
    child.confidence = 1;
    street.show({walker(500), walker(x), child});
  }
  const std::vector<Detection> soon = street.skip(10);
  ASSERT_EQ(soon.size(), 3);
  EXPECT_EQ(soon[0].id, 10);
  EXPECT_EQ(soon[2].parent, soon[1].id);
  EXPECT_EQ(soon[1].track_id(), 2);
  street.frames += 2;
  const std::vector<Detection> later = street.skip();
  ASSERT_EQ(later.size(), 2);
  EXPECT_EQ(later[1].track_id(), 3);
  EXPECT_EQ(later[1].parent, std::nullopt);
}

TEST(TrackedChildren, MayHaveParentsThatAreMissingOrInARing) {
  Street street;
  for (int frame = 0; frame < 3; ++frame) {
    ASSERT_THAT(street.show({child_of(1, walker(100)), child_of(0, walker(300)), child_of(2, walker(500)),
                             child_of(9, walker(700))}),
                ElementsAre(1, 2, 3, 4));
  }
}

TEST(TrackedAnswers, StayUntilANewerOneComes) {
  Street street;
  const auto attributes_after = [&](std::vector<Attribute> given) {
    Detection object = walker(100);
    object.attributes = std::move(given);
    street.show({object});
    return street.shown[0].attributes;
  };
  const Attribute no{"helmet", "no", 0.8F};
  const Attribute yes{"helmet", "yes", 0.6F};
  const Attribute skipped{.name = "helmet", .kind = Attribute::Kind::skipped};
  EXPECT_THAT(attributes_after({skipped}), ElementsAre(skipped));
  attributes_after({no, {.name = "look", .kind = Attribute::Kind::embedding}});
  EXPECT_THAT(attributes_after({}), ElementsAre(no));
  EXPECT_THAT(attributes_after({skipped}), ElementsAre(no));
  EXPECT_THAT(attributes_after({yes}), ElementsAre(yes));
  for (int i = 0; i < 100; ++i) attributes_after({{std::to_string(i), "a", 1}});
  EXPECT_EQ(street.shown[0].attributes.size(), 64);
}

}  // namespace
}  // namespace gsttorch::test::track_scene
