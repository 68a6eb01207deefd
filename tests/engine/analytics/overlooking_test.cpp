// Tracking and counting when tiles, crops or a second detector take turns.
#include <memory>

#include "engine/labels/class_choice.hpp"
#include "tests/engine/analytics/track_scene.hpp"
#include "tests/engine/analytics/zone_scene.hpp"

namespace gsttorch::test::overlooking {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;
using track_scene::walker;
using Kind = CoverageEntry::Kind;

class Overlooking : public testing::Test {
 protected:
  // As torchtrack and torchzones do it. Returns the predicted objects.
  std::vector<Detection> show(std::vector<Detection> objects, const std::vector<CoverageEntry>& coverage) {
    shown = std::move(objects);
    for (int i = 0; i < std::ssize(shown); ++i) shown[i].id = i;
    const double seconds = frames++ / 10.0;
    tracker.update({seconds}, track_scene::kPicture, shown, coverage);
    counter.update({seconds}, shown, whole(track_scene::kPicture), tracker.overlooked_paths());
    return tracker.predict_overlooked(static_cast<int>(shown.size()));
  }

  static Detection by(std::shared_ptr<const Vocabulary> model, Detection object, std::optional<int> parent = {}) {
    object.vocabulary = std::move(model);
    object.parent = parent;
    return object;
  }

  // Four tiles of 300 pixels overlap by 50. Only one is inferred.
  CoverageEntry only_tile(int turn) const {
    CoverageEntry entry{.kind = Kind::inferred, .vocabulary = people};
    for (int tile = 0; tile < 4; ++tile) {
      if (tile != turn) entry.skipped_areas.push_back(Box::from_xywh(250.0F * static_cast<float>(tile), 0, 300, 600));
    }
    return entry;
  }

  ZoneTotals totals() { return counter.report().zones.at(0).totals; }

  const std::shared_ptr<const Vocabulary> people = std::make_shared<const Vocabulary>();
  const std::shared_ptr<const Vocabulary> faces = std::make_shared<const Vocabulary>();
  Tracker tracker;
  ZoneCounter counter{parse_zones(zone_scene::file_of(R"({"name": "all", "polygon": [[0,0], [1,0], [1,1], [0,1]]})"))};
  std::vector<Detection> shown;
  int frames = 0;
};

TEST_F(Overlooking, NobodyLeavesAStillSceneWhoseTilesTakeLongTurns) {
  for (int frame = 0; frame < 200; ++frame) {
    const int turn = frame / 10 % 4;  // A tile waits for longer than max-age.
    const std::vector<Detection> predicted = show({by(people, walker(120 + 250 * turn))}, {only_tile(turn)});
    if (frame % 10 == 0) continue;
    ASSERT_EQ(shown[0].track_id(), turn + 1) << frame;
    if (frame != 15) continue;
    EXPECT_THAT(predicted, ElementsAre(is_object("person", Rect{120, 200, 40, 100}, 1)));
  }
  EXPECT_EQ(totals().in, 4);
  EXPECT_EQ(totals().out, 0);
}

TEST_F(Overlooking, SomeoneWhoIsGoneFromWhereTilesOverlapLeaves) {
  for (int frame = 0; frame < 20; ++frame) show({by(people, walker(255))}, {only_tile(frame % 2)});
  for (int frame = 0; frame < 30; ++frame) show({}, {only_tile(frame % 4)});
  EXPECT_EQ(tracker.track_count(), 0);
  EXPECT_EQ(totals().in, 1);
  EXPECT_EQ(totals().out, 1);
}

TEST_F(Overlooking, ATileThatNeverGetsItsTurnKeepsNobodyForEver) {
  for (int frame = 0; frame < 5; ++frame) show({by(people, walker(120))}, {only_tile(0)});
  for (int frame = 0; frame < 290; ++frame) show({}, {only_tile(1)});
  EXPECT_EQ(totals().out, 0);
  for (int frame = 0; frame < 20; ++frame) EXPECT_THAT(show({}, {only_tile(1)}), IsEmpty());
  EXPECT_EQ(totals().out, 1);
}

TEST_F(Overlooking, AFaintChildEarnsItsIdAndKeepsItsPlaceOnItsParentBetweenLooks) {
  for (int frame = 0; frame < 31; ++frame) {
    const int x = 100 + 15 * frame;
    Detection body = by(people, walker(x));
    body.crop_skipped = frame % 5 != 0;
    std::vector<Detection> objects{by(people, walker(900)), body};
    if (!body.crop_skipped) {
      objects.push_back(by(faces, object_at("face", 0, 0.3F, static_cast<float>(x + 10), 205, 20, 20), 1));
    }
    const std::vector<Detection> predicted =
        show(objects, {{.kind = body.crop_skipped ? Kind::skipped : Kind::inferred, .vocabulary = faces}});
    ASSERT_THAT(predicted, SizeIs(body.crop_skipped ? 1 : 0)) << frame;
    if (!body.crop_skipped) continue;
    EXPECT_THAT(predicted[0], is_object("face", Rect{x + 10, 205, 20, 20}, 0.1F));
    EXPECT_EQ(predicted[0].parent, 1);
    EXPECT_TRUE(predicted[0].is_predicted());
  }
  EXPECT_EQ(shown.at(2).track_id(), 3);
}

TEST_F(Overlooking, TheNextCarsPlateDoesNotContinueTheLastOnes) {
  const auto plate_of = [&](int parent) { return by(faces, object_at("plate", 0, 0.9F, 510, 270, 20, 10), parent); };
  for (int frame = 0; frame < 10; ++frame) show({walker(500), walker(360), plate_of(0)}, {});
  const std::optional<std::uint64_t> first = shown.at(2).track_id();
  for (int frame = 1; frame <= 14; ++frame) show({walker(500 + 10 * frame), walker(360 + 10 * frame)}, {});
  for (int frame = 0; frame < 2; ++frame) show({walker(640), walker(500), plate_of(1)}, {});
  EXPECT_THAT(shown.at(2).track_id(), testing::Optional(testing::Ne(first)));
}

TEST_F(Overlooking, ASecondDetectorsIntervalIsItsOwn) {
  for (int frame = 0; frame < 91; ++frame) {
    const bool looks = frame % 30 == 0;
    std::vector<Detection> objects;
    if (frame < 10) objects.push_back(by(people, walker(100)));
    if (looks) objects.push_back(by(faces, walker(600)));
    show(objects, {{.kind = Kind::inferred, .vocabulary = people},
                   {.kind = looks ? Kind::inferred : Kind::skipped, .vocabulary = faces}});
  }
  EXPECT_EQ(shown.at(0).track_id(), 2);
  EXPECT_EQ(totals().in, 2);
  EXPECT_EQ(totals().out, 1);
}

}  // namespace
}  // namespace gsttorch::test::overlooking
