#include <set>

#include "engine/labels/class_choice.hpp"
#include "engine/render/redaction/hold.hpp"
#include "engine/render/redaction/patches.hpp"
#include "tests/engine/render/scenes.hpp"
#include "tests/support/common.hpp"
#include "tests/support/samples.hpp"

namespace gsttorch::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;

constexpr std::array kStyles{RedactionStyle::blur, RedactionStyle::pixelate, RedactionStyle::fill};

void hide(Picture& picture, const std::vector<Rect>& areas, RedactionStyle style) {
  const HostFrame frame = picture.frame();
  paint_on_cpu(frame, redaction_drawing({areas}, style, frame.size, frame.format));
}

TEST(Masks, AreWhatTheKernelsArithmeticGives) {
  const std::vector<Rect> areas{{-5, -5, 40, 31}, {21, 11, 67, 290}, {60, 0, 999, 33}, {1, 1, 1, 1}, {999, 0, 5, 5}};
  for (const auto& [name, format] : sample_formats()) {
    for (const Size size : std::span(sample_sizes()).first(6)) {
      for (const RedactionStyle style : kStyles) {
        Picture fast(format, size, 3, 1);
        Picture plain(format, size, 3, 1);
        hide(fast, areas, style);
        paint_as_the_kernels_do(plain.frame(), redaction_drawing({areas}, style, size, format));
        EXPECT_TRUE(fast.bytes() == plain.bytes()) << name << ' ' << to_string(size);
        EXPECT_FALSE(style == RedactionStyle::fill && fast.bytes() == Picture(format, size, 3, 1).bytes());
      }
    }
  }
}

TEST(Masks, HaveFewTilesAndNoSmallOnesWhateverTheirSize) {
  for (int width = 1; width <= kLargestFrameSide; width += 1 + width / 20) {
    for (int height = 1; height <= kLargestFrameSide; height += 1 + height / 5) {
      const Rect area{0, 0, width, height};
      const Mosaic mosaic = redaction_drawing({{area}}, RedactionStyle::pixelate, area.size(), {}).patches.at(0).mosaic;
      ASSERT_LE(std::max(mosaic.columns, mosaic.rows), 8);
      ASSERT_LE(std::min(mosaic.columns, mosaic.rows), 4);
      for (int column = 0; column < mosaic.columns; ++column) {
        const Rect tile = tile_area(area, mosaic, column);
        ASSERT_GE(tile.width, std::min(width, 6));
        for (const int x : {tile.x, tile.right() - 1}) {
          ASSERT_EQ(blend_at(x, {}, width, mosaic.columns, false).tiles[1], column) << width << ' ' << x;
        }
      }
    }
  }
}

TEST(Masks, KeepNothingFinerThanATile) {
  // The same mean in each tile of 40x40, from different pictures.
  for (const RedactionStyle style : kStyles) {
    std::set<std::vector<std::uint8_t>> results;
    for (const Rect feature : {Rect{40, 80, 20, 40}, Rect{60, 80, 20, 40}, Rect{40, 90, 40, 20}}) {
      Picture picture(sample_format("NV12"), {160, 320}, 0, 1);
      picture.fill({0, 0, 160, 320}, {200, 150, 120});
      picture.fill(feature, {30, 20, 90});
      hide(picture, {{0, 0, 160, 320}}, style);
      results.insert(picture.bytes());
    }
    EXPECT_THAT(results, SizeIs(1));
  }
}

TEST(Masks, BlurSmoothlyAndKeepAPlainColourAtSixteenBits) {
  PixelFormat deep = sample_format("P010");
  deep.depth = 16;
  deep.unused_low_bits = 0;
  Picture white(deep, {200, 100}, 0, 1);
  std::ranges::fill(white.bytes(), 0xFF);
  hide(white, {{0, 0, 200, 100}}, RedactionStyle::blur);
  EXPECT_EQ(std::ranges::min(white.bytes()), 0xFF);

  Picture edge(sample_format("GRAY8"), {400, 1}, 0, 1);
  edge.fill({0, 0, 200, 1}, {0, 0, 0});
  edge.fill({200, 0, 200, 1}, {255, 255, 255});
  hide(edge, {{0, 0, 400, 1}}, RedactionStyle::blur);
  for (int x = 1; x < 400; ++x)
    ASSERT_THAT(edge.bytes()[x] - edge.bytes()[x - 1], testing::AllOf(testing::Ge(0), testing::Le(5)));
  EXPECT_EQ(edge.bytes().back() - edge.bytes().front(), 255);
}

TEST(Masks, OfASmallObjectNeverSharpenALargeOne) {
  Picture alone(sample_format("RGB"), {200, 200}, 0, 1);
  Picture both(sample_format("RGB"), {200, 200}, 0, 1);
  hide(alone, {{0, 0, 200, 200}}, RedactionStyle::pixelate);
  hide(both, {{0, 0, 200, 200}, {50, 50, 40, 40}}, RedactionStyle::pixelate);
  EXPECT_TRUE(alone.bytes() == both.bytes());
}

class Memory : public testing::Test {
 protected:
  std::vector<Rect> see(const std::vector<Rect>& boxes, Seconds later = 100ms, Size frame = {1000, 1000}) {
    std::vector<Detection> objects;
    objects.reserve(boxes.size());
    const auto real = [](int value) { return static_cast<float>(value); };
    for (const Rect& box : boxes) {
      objects.push_back(object_at("person", 0, 1, real(box.x), real(box.y), real(box.width), real(box.height)));
    }
    memory.advance(later);
    return memory.update(objects, frame, rules);
  }

  static auto covers(Rect box) {
    return testing::Contains(testing::Truly([=](const Rect& mask) { return intersection(mask, box) == box; }));
  }

  RedactionHold memory;
  RedactionRules rules{0.2F, 550ms};
};

TEST_F(Memory, PadsEachSideAndClips) {
  EXPECT_THAT(see({{100, 200, 50, 100}, {950, 0, 50, 100}}),
              ElementsAre(Rect{90, 180, 70, 140}, Rect{940, 0, 60, 120}));
}

TEST_F(Memory, FollowsSomeoneWhoWalksOnUnseenAndThenLetsGo) {
  const auto walker = [](int step) { return Rect{100 + 20 * step, 200, 50, 150}; };
  for (int step = 0; step < 12; ++step) see({walker(step)});
  EXPECT_THAT(see({walker(12)}), SizeIs(1)) << "there is no trail";
  for (int step = 13; step < 18; ++step) EXPECT_THAT(see({}), testing::AllOf(covers(walker(step)), covers(walker(12))));
  EXPECT_THAT(see({}), IsEmpty());
}

TEST_F(Memory, KeepsTheHeadOfABoxThatShrinksToTheLegs) {
  see({{100, 100, 100, 300}});
  EXPECT_THAT(see({{100, 250, 100, 150}}), covers({100, 100, 100, 50}));
}

TEST_F(Memory, KeepsAMaskForSomeoneWhoPassesBehindAnother) {
  see({{100, 100, 100, 300}, {110, 120, 80, 260}});
  EXPECT_THAT(see({{100, 100, 100, 300}}), SizeIs(2));
}

TEST_F(Memory, GivesAnOutlinedObjectItsBoxOnceItIsMissed) {
  const Box box = Box::from_xywh(100, 100, 100, 300);
  const std::array outlined{OutlinedObject{box, box.grown(20, 20)}};
  for (int frame = 0; frame < 2; ++frame) {
    memory.advance(100ms);
    EXPECT_THAT(memory.update({}, {1000, 1000}, rules, outlined), IsEmpty());
  }
  // A padded box would still cover the head, but this outline does not.
  const Box headless = Box::from_xywh(100, 145, 100, 255);
  EXPECT_THAT(memory.update({}, {1000, 1000}, rules, std::array{OutlinedObject{headless, headless.grown(20, 20)}}),
              covers({100, 100, 100, 45}));
  EXPECT_THAT(see({}), covers({80, 100, 140, 345}));
}

TEST_F(Memory, OutlastsOneFrameAtAnyRateButNotASeek) {
  see({{100, 100, 50, 50}});
  EXPECT_THAT(see({}, 5s), covers({100, 100, 50, 50}));
  EXPECT_THAT(see({{500, 500, 50, 50}}, 5s), SizeIs(1));
  memory.note_seek();
  EXPECT_THAT(see({}, 5s), IsEmpty());
}

TEST_F(Memory, HoldsNothingIfAskedNotTo) {
  rules.hold = {};
  see({{100, 100, 50, 50}});
  EXPECT_THAT(see({}), IsEmpty());
}

TEST_F(Memory, FollowsAChangeOfSize) {
  see({{100, 100, 50, 50}});
  EXPECT_THAT(see({}, 100ms, {3000, 2000}), covers({300, 200, 150, 100}));
}

TEST_F(Memory, IsBoundedAndStillForgetsNobody) {
  std::vector<Rect> crowd(1100);
  for (int i = 0; i < std::ssize(crowd); ++i) crowd[i] = {i % 40 * 25, i / 40 * 25, 10, 10};
  see(crowd);
  const std::vector<Rect> held = see({});
  EXPECT_THAT(held, SizeIs(1000));
  for (const Rect& box : std::span(crowd).last(101)) ASSERT_THAT(held, covers(box));
}

TEST_F(Memory, HidesEverythingForABoxThatIsNotANumber) {
  const std::array<Detection, 1> nonsense{{object_at("person", 0, 1, NAN, 1, 1, 1)}};
  EXPECT_THAT(memory.update(nonsense, {64, 48}, rules), ElementsAre(Rect{0, 0, 64, 48}));
}

TEST(ClassesToHide, MustEachBeReportedBySomeDetector) {
  const std::vector<Vocabulary> detectors{{{"person", "car"}, {1, 0}}, {{"Face"}, {1}}};
  EXPECT_NO_THROW(ClassChoice("PERSON, face, 0").require_among(detectors));
  EXPECT_THAT([&] { ClassChoice("face,persn").require_among(detectors); }, refuses_with("Did you mean \"person\""));
  EXPECT_THAT([&] { ClassChoice("car").require_among(detectors); }, refuses_with("leaves out the class \"car\""));
  EXPECT_THAT([&] { ClassChoice("2").require_among(detectors); }, refuses_with("ids from 0 to 1"));
}

TEST(ClassesToHide, TakeInAnObjectWhoseIdIsUnknown) {
  EXPECT_TRUE(ClassChoice("0").may_include({.label = "person"}));
  EXPECT_FALSE(ClassChoice("0").may_include({.label = "car", .class_id = 2}));
  EXPECT_FALSE(ClassChoice("person").may_include({.label = "car"}));
}

}  // namespace
}  // namespace gsttorch::test
