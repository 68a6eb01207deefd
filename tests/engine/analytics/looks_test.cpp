// Tracking by embeddings.
#include <cmath>
#include <functional>
#include <limits>
#include <memory>
#include <random>

#include "tests/engine/analytics/track_scene.hpp"
#include "tests/engine/analytics/zone_scene.hpp"

namespace gsttorch::test::track_scene {
namespace {

using testing::ElementsAre;

Detection with_embedding(Detection object, std::vector<float> values) {
  object.attributes.push_back({.name = "look",
                               .kind = Attribute::Kind::embedding,
                               .embedding = std::make_shared<const std::vector<float>>(std::move(values))});
  return object;
}

// A model whose embeddings are a part that all share, a part for each person, and noise.
struct LookModel {
  float shared = 1;
  std::size_t length = 32;
  std::mt19937 noise{1};  // NOLINT(bugprone-random-generator-seed)

  Detection see(unsigned who, Detection object) {
    std::mt19937 own(100 + who);
    std::normal_distribution<float> of_person;
    std::normal_distribution<float> of_frame(0, 0.4F);
    std::vector<float> values(length);
    for (float& value : values) value = shared + of_person(own) + of_frame(noise);
    return with_embedding(std::move(object), std::move(values));
  }
};

class Looks : public testing::Test {
 protected:
  // Two walk up to a pillar from both sides, and are hidden for a while.
  void meet_behind_a_pillar(int hidden_frames) {
    for (int i = 30; i > 0; --i) {
      ASSERT_THAT(street.show({model.see(1, walker(440 - 8 * i)), model.see(2, walker(540 + 8 * i))}),
                  ElementsAre(1, 2));
    }
    for (int i = 0; i < hidden_frames; ++i) street.show({});
  }

  // The ids of those who come out to the left and to the right.
  Ids come_out(unsigned left, unsigned right) {
    Ids ids;
    for (int i = 0; i < 4; ++i)
      ids = street.show({model.see(left, walker(440 - 8 * i)), model.see(right, walker(540 + 8 * i))});
    return ids;
  }

  Street street;
  LookModel model;
};

TEST_F(Looks, TellThoseWhoTurnBackFromThoseWhoGoOnAtAnyScaleOfSimilarity) {
  // Two people's cosine is about 0, 0.5 and 0.99.
  for (const LookModel& each : {LookModel{0}, LookModel{1}, LookModel{10}, LookModel{1, 2100}}) {
    for (const unsigned left : {1U, 2U}) {
      street = {};
      model = each;
      meet_behind_a_pillar(12);
      EXPECT_THAT(come_out(left, 3 - left), ElementsAre(left, 3 - left)) << model.shared << ' ' << model.length;
    }
  }
}

TEST_F(Looks, BringAnIdBackUntilReidAgeWithItsFirstSightingAndAnswers) {
  Detection first = model.see(1, walker(192));
  first.attributes.push_back({"helmet", "no", 0.9F});
  street.show({first, model.see(2, walker(788))});
  meet_behind_a_pillar(80);
  EXPECT_THAT(come_out(2, 1), ElementsAre(2, 1));
  EXPECT_EQ(street.shown[1].attributes.back().label, "no");
  for (int i = 0; i < 105; ++i) street.show({});
  EXPECT_EQ(street.tracker.track_count(), 0);
  EXPECT_THAT(come_out(2, 1), ElementsAre(3, 4));
}

TEST_F(Looks, LeaveMaxAgeInForceWithoutAReidAge) {
  street.tracker.set_reid_age(0);
  meet_behind_a_pillar(25);
  EXPECT_THAT(come_out(2, 1), ElementsAre(3, 4));
}

TEST_F(Looks, GiveAStrangerANewId) {
  for (unsigned stranger = 3; stranger < 10; ++stranger) {
    street = {};
    model = {.length = 512};  // With few values, two people would often look alike by chance.
    meet_behind_a_pillar(12);
    EXPECT_THAT(come_out(2, stranger), ElementsAre(2, 3)) << stranger;
  }
}

TEST_F(Looks, GiveALookalikeWhoIsFarOffANewId) {
  meet_behind_a_pillar(5);
  street.show({model.see(1, walker(900, 480))});
  EXPECT_THAT(street.show({model.see(1, walker(900, 480))}), ElementsAre(3));
}

TEST_F(Looks, UndoASwapThatHappenedWhileTheyWereMissing) {
  meet_behind_a_pillar(12);
  Ids ids;
  for (int i = 0; i < 4; ++i) ids = street.show({walker(440 - 8 * i), walker(540 + 8 * i)});
  ASSERT_THAT(ids, ElementsAre(2, 1));
  for (int i = 4; i < 12; ++i)
    ids = street.show({model.see(1, walker(440 - 8 * i)), model.see(2, walker(540 + 8 * i))});
  EXPECT_THAT(ids, ElementsAre(1, 2));
}

TEST_F(Looks, CorrectAnIdWithoutAnyoneCrossingALineAgain) {
  zone_scene::Scene zones(R"({"name": "pillar", "line": [[0.51, 0], [0.51, 1]]})");
  zones.view = whole(kPicture);
  meet_behind_a_pillar(12);
  Ids ids;
  for (int i = 0; i < 12; ++i) {
    const std::vector<Detection> plain{walker(440 - 8 * i), walker(540 + 8 * i)};
    ids = street.show(i < 4 ? plain : std::vector{model.see(1, plain[0]), model.see(2, plain[1])});
    zones.show(street.shown);
  }
  ASSERT_THAT(ids, ElementsAre(1, 2));
  EXPECT_THAT(zones.told(), testing::IsEmpty());
  for (int x = 350; x < 600; x += 10) {
    street.show({model.see(1, walker(x))});
    zones.show(street.shown);
  }
  EXPECT_THAT(zones.events, ElementsAre(testing::Field(&ZoneEvent::track_id, 1)));
}

TEST_F(Looks, LetSomeoneWhoIsAloneChangeClothes) {
  for (int i = 0; i < 60; ++i) {
    ASSERT_THAT(street.show({model.see(i < 30 ? 1 : 7, walker(100 + 5 * i)), model.see(2, walker(800))}),
                ElementsAre(1, 2))
        << i;
  }
}

TEST_F(Looks, GiveASecondBoxOnOnePersonNoId) {
  meet_behind_a_pillar(0);
  for (int i = 0; i < 10; ++i) {
    ASSERT_THAT(street.show({model.see(1, walker(440)), model.see(1, walker(445, 200, 60))}), ElementsAre(1, 0));
  }
}

TEST_F(Looks, AreLearntFromObjectsThatComeOneAtATime) {
  for (unsigned who = 1; who <= 3; ++who) {
    for (int x = 700; x < 960; x += 10) street.show({model.see(who, walker(x))});
    for (int i = 0; i < 10; ++i) street.show({});
  }
  for (int x = 200; x < 400; x += 10) street.show({model.see(4, walker(x))});
  for (int i = 0; i < 40; ++i) street.show({});
  EXPECT_THAT(street.show({model.see(4, walker(500))}), ElementsAre(4));
}

// Twelve people wander through each other, and each is hidden for a third of the time.
std::vector<Ids> ids_in_a_crowd(const std::function<Detection(Detection)>& embed) {
  Street street;
  std::vector<Ids> ids;
  for (int frame = 0; frame < 120; ++frame) {
    std::vector<Detection> objects;
    for (int who = 0; who < 12; ++who) {
      if ((frame + 7 * who) % 45 < 30)
        objects.push_back(embed(walker(480 + 300 * std::sin(who + 0.003 * (who + 5) * frame), 150 + 15 * who)));
    }
    ids.push_back(street.show(objects));
  }
  return ids;
}

TEST(UselessLooks, ChangeNothing) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  const auto noise = [&](std::size_t length, float mean) {
    std::normal_distribution<float> normal(mean, 1);
    std::vector<float> values(length);
    for (float& value : values) value = normal(random);
    return values;
  };
  const std::vector<std::function<std::vector<float>()>> models{
      [] { return std::vector<float>(); },
      [] { return std::vector<float>(16, 0); },
      [] { return std::vector<float>(16, 0.3F); },
      [] { return std::vector<float>{1, std::numeric_limits<float>::quiet_NaN()}; },
      [] { return std::vector<float>{1, std::numeric_limits<float>::infinity()}; },
      [] { return std::vector<float>{3e38F, -3e38F}; },
      [&] { return noise(1, 0); },
      [&] { return noise(16, 0); },
      [&] { return noise(16, 30); },
      [&] { return noise(1 + random() % 50, 1); },
  };
  const std::vector<Ids> by_motion = ids_in_a_crowd([](Detection object) { return object; });
  for (std::size_t i = 0; i < models.size(); ++i) {
    EXPECT_EQ(ids_in_a_crowd([&](Detection object) { return with_embedding(std::move(object), models[i]()); }),
              by_motion)
        << i;
  }
}

TEST_F(Looks, OfThoseWhoHaveGoneAreForgotten) {
  for (unsigned frame = 0; frame < 1000; ++frame) {
    const unsigned who = frame / 10;
    street.show(
        {model.see(who, walker(100 + 170 * (who % 5), 50)), model.see(1000 + who, walker(100 + 170 * (who % 5), 400))});
    ASSERT_LE(street.tracker.track_count(), 24);
  }
}

}  // namespace
}  // namespace gsttorch::test::track_scene
