// What the overlay paints.
#include <numbers>
#include <set>

#include "engine/core/object_geometry.hpp"
#include "engine/render/lettering.hpp"
#include "tests/engine/render/scenes.hpp"
#include "tests/support/samples.hpp"

namespace gsttorch::test {
namespace {

// A black RGB picture that is drawn on in pure red, so a pixel's red is its alpha.
class Overlaid : public testing::Test {
 protected:
  Overlaid() {
    style.palette = Palette("#f00");
    style.label = LabelFormat("");
  }

  void show(const std::vector<Detection>& objects, double elapsed = 0) {
    std::ranges::fill(picture.bytes(), 0);
    const OverlayScene scene{kPicture, whole(kPicture), objects, attributes, zones, coverage};
    paint_on_cpu(picture.frame(), composer.compose(scene, sample_format("RGB"), style, elapsed));
  }

  int level(int x, int y, int channel = 0) { return picture.bytes().at(3 * (y * kPicture.width + x) + channel); }
  bool is_blank() { return std::ranges::max(picture.bytes()) == 0; }

  static constexpr Size kPicture{400, 300};
  Picture picture{sample_format("RGB"), kPicture, 0, 0};
  OverlayComposer composer;
  OverlayStyle style;
  std::vector<Attribute> attributes;
  std::vector<ZoneState> zones;
  std::vector<CoverageEntry> coverage;
};

TEST(Lettering, InksTextAsItIsAndScales) {
  const auto small = render_text("person", 12);
  EXPECT_FALSE(small->missing_glyphs);
  EXPECT_GT(std::ranges::count_if(small->coverage, [](int ink) { return ink > 128; }), 40);
  EXPECT_GT(render_text("person", 36)->size.width, 2 * small->size.width);
  EXPECT_GT(render_text("<b>person</b>", 12)->size.width, small->size.width + 20) << "markup is plain text";
  EXPECT_EQ(render_text("a\nb\xFF", 12)->size.height, small->size.height);
  EXPECT_LT(render_text(std::string(500000, 'W'), 36)->size.width, 4000);
  EXPECT_LT(render_text(std::string(100000, 'w'), 12)->size.width, 600);
}

TEST_F(Overlaid, OutlinesTheBoxAndPutsTheLabelAbove) {
  style.label = LabelFormat();
  show({object_at("car", 2, 0.5F, 20, 40, 100, 50)});
  EXPECT_THAT((std::array{level(20, 60), level(119, 60), level(70, 89), level(110, 40), level(21, 30)}),
              testing::Each(255));
  EXPECT_THAT((std::array{level(19, 60), level(120, 60), level(70, 90), level(70, 60), level(22, 10)}),
              testing::Each(0));
}

TEST_F(Overlaid, TintsAMaskAndGivesItAnEdgeWhereTheMaskEnds) {
  Detection object = object_at("ball", 0, 1, 100, 50, 200, 200);
  style.parts = parse_parts("masks");
  for (const int cells : {12, 50, 900}) {
    object.mask = oval_in(object.box, {cells, cells});
    show({object});
    for (int step = 0; step < 40; ++step) {
      const auto at = [&, angle = step * std::numbers::pi / 20](double radius) {
        return level(static_cast<int>(200 + radius * std::cos(angle)),
                     static_cast<int>(150 + radius * std::sin(angle)));
      };
      ASSERT_NEAR(at(74), 92, 1) << cells;
      ASSERT_GT(std::max({at(77.5), at(78), at(78.5), at(79), at(79.5), at(80)}), 140) << cells << ' ' << step;
      ASSERT_EQ(at(83), 0) << cells;
    }
  }
  object.box.right = 200;
  show({object});
  EXPECT_THAT((std::array{level(190, 150), level(199, 150), level(200, 150)}), testing::ElementsAre(92, 255, 0))
      << "the box cuts the mask";
}

TEST_F(Overlaid, JoinsTheSurePointsOfABodyAndOfAHand) {
  style.parts = parse_parts("keypoints");
  const auto with_points = [&](int count, int first, int second, float confidence = 0.9F) {
    Detection object = object_at("a", 0, 1, 50, 50, 200, 200);
    object.keypoints.assign(count, {{60, 240}, 0.1F});
    object.keypoints.at(first) = {{100, 100}, 0.9F};
    object.keypoints.at(second) = {{200, 150}, confidence};
    show({object});
    return std::array{level(100, 100) > 0, level(150, 125) > 0, level(200, 150) > 0, level(60, 240) > 0};
  };
  EXPECT_EQ(with_points(17, 5, 7), (std::array{true, true, true, false}));
  std::set<int> levels;
  for (int x = 140; x < 160; ++x) levels.insert(level(x, 125));
  EXPECT_GE(levels.size(), 4) << "the bone is antialiased";
  EXPECT_EQ(with_points(21, 19, 20), (std::array{true, true, true, false}));
  EXPECT_EQ(with_points(17, 5, 8), (std::array{true, false, true, false}));
  EXPECT_EQ(with_points(5, 0, 1), (std::array{true, false, true, false}));
  EXPECT_EQ(with_points(17, 5, 7, 0.4F), (std::array{true, false, false, false}));
}

TEST_F(Overlaid, TurnsABoxClockwise) {
  Detection object = object_at("ship", 0, 1, 0, 0, 0, 0);
  object.rotated = RotatedBox{{200, 150}, 200, 50, std::atan2(3.0F, 4.0F)};
  object.box = object.rotated->enclosing();
  show({object});
  EXPECT_GT(level(280, 209), 200) << "the middle of the lower short side";
  EXPECT_EQ(level(280, 90), 0);
  EXPECT_EQ(level(static_cast<int>(object.box.left) + 1, 200), 0) << "the enclosing box";
}

TEST_F(Overlaid, KeepsEachObjectInItsOwnPicture) {
  const Rect inset{101, 100, 200, 99};
  Detection body = object_at("person", 0, 1, 120, 100, 60, 99, 1);
  for (int i = 0; i < 17; ++i) body.keypoints.push_back({{150, 20 + 16 * static_cast<float>(i)}, 1});
  Detection ship = object_at("ship", 1, 1, 220, 100, 81, 99);
  ship.rotated = RotatedBox{{290, 150}, 160, 40, 0.8F};
  const auto painted = [&](bool inside) {
    composer = {};
    Detection before = body;
    before.box = body.box.shifted(-30, 0);
    show({before});
    show({body, ship}, 0.2);
    int pixels = 0;
    for (int y = 0; y < kPicture.height; ++y) {
      for (int x = 0; x < kPicture.width; ++x) pixels += inset.contains(x, y) == inside && level(x, y) > 0 ? 1 : 0;
    }
    return pixels;
  };
  coverage = {{.visible = box_around(inset)}, {.kind = CoverageEntry::Kind::inferred, .visible = whole_box(kPicture)}};
  EXPECT_GT(painted(false), 300) << "the model saw the whole frame";
  coverage.push_back({.kind = CoverageEntry::Kind::inferred, .visible = box_around(inset)});
  EXPECT_EQ(painted(false), 0);
  EXPECT_GT(painted(true), 300);
}

TEST_F(Overlaid, LeavesATrailThatEnds) {
  style.parts = parse_parts("trails");
  style.trail_seconds = 1;
  const auto walker = [](int step) { return object_at("a", 0, 1, 10.0F * static_cast<float>(step), 100, 40, 100, 7); };
  for (int step = 0; step <= 30; ++step) show({walker(step)}, 0.1);
  for (int x = 220; x < 320; ++x) ASSERT_GT(level(x, 200), 50) << x;
  EXPECT_EQ(level(190, 200), 0);
  show({walker(31)}, 5);
  EXPECT_TRUE(is_blank());
}

TEST(TrailMemory, IsBoundedAndKeepsNamesakesApart) {
  Trails trails;
  for (int frame = 0; frame < 300; ++frame) {
    trails.begin_frame(frame * 0.01, 1);
    const auto x = static_cast<float>(frame);
    for (const float y : {0.0F, 100.0F}) {
      const std::vector<Trails::Point> points = trails.extend(1, {x, y}, 50);
      ASSERT_LE(points.size(), Trails::kMaxPoints + 2);
      ASSERT_EQ(points.empty(), frame == 0);
      for (const Trails::Point& point : points) ASSERT_EQ(point.place.y, y);
    }
  }
  for (std::uint64_t id = 2; id < 2 * Trails::kMaxTracks; ++id) trails.extend(id, {}, 50);
  EXPECT_EQ(trails.tracks(), Trails::kMaxTracks);
  trails.begin_frame(5, 1);
  EXPECT_EQ(trails.tracks(), 0);
}

TEST_F(Overlaid, ShowsTheFramesOwnAttributesButNoEmbedding) {
  attributes = {{.name = "look", .kind = Attribute::Kind::embedding},
                {.name = "scene", .kind = Attribute::Kind::skipped}};
  show({});
  EXPECT_TRUE(is_blank());
  attributes.push_back({"weather", "rain"});
  show({});
  EXPECT_EQ(level(5, 10), 255);
}

TEST_F(Overlaid, FollowsASlantedZoneLineAndPointsIn) {
  zones = {{std::make_shared<const Zone>(Zone{"a", {{0.1, 0.1}, {0.9, 0.9}}})}};
  show({});
  for (int step = 0; step < 80; ++step) ASSERT_GT(level(40 + 4 * step, 30 + 3 * step), 200) << step;
  EXPECT_EQ(level(300, 215) + level(300, 235), 0);
  EXPECT_GT(level(191, 161), 200);
  EXPECT_EQ(level(209, 138), 0);
  EXPECT_GT(level(41, 20), 200) << "the totals";
}

TEST(OverlaySizes, GrowMoreSlowlyThanTheFrame) {
  const auto label_height = [](Size frame, float size = 1) {
    const std::vector objects{object_at("a", 0, 1, 100, 130, 99, 99)};
    return overlay_of(objects, frame, sample_format("RGB"), {}, {size}).figures.back().area.height;
  };
  EXPECT_EQ(label_height({320, 240}), 14);
  EXPECT_EQ(label_height({1920, 1080}), 26);
  EXPECT_EQ(label_height({1080, 1920}), 26);
  EXPECT_EQ(label_height({3840, 2160}), 44);
  EXPECT_EQ(label_height({1920, 1080}, 2), 54);
}

TEST(OverlayFigures, StayInsideAnyViewOnEvenCorners) {
  std::vector<Detection> objects{object_at("wide label", 0, 1, -50, -50, 5000, 5000),
                                 object_at("", {}, NAN, 0.2F, 0.2F, 0.1F, 0.1F), object_at("edge", -1, 7, 95, 63, 9, 9),
                                 object_at("off", 2, 1, 9e9F, 0, 9, 9), object_at("nan", 3, 1, NAN, NAN, NAN, NAN)};
  for (const float odd : {NAN, INFINITY, 3e30F, -4e4F, 1e-9F, 0.0F}) {
    Detection& object = objects.emplace_back(object_at("odd", 0, 1, 0, 0, 30, 30, 1));
    object.mask = oval_in({0, 0, odd, 30});
    object.rotated = RotatedBox{{odd, 3}, odd, 5, odd};
    object.keypoints.assign(17, {{odd, 2}});
    object.keypoints[5].position.x = 1;
  }
  const std::vector<ZoneState> zones{{std::make_shared<const Zone>(Zone{"all", {{0, 0}, {1, 0}, {1, 1}, {0.1, 0.9}}})}};
  unsigned turn = 1;
  for (const Size size : sample_sizes()) {
    const int inset = size.width > 50 && size.height > 50 ? 10 : 0;
    const View view{{inset, inset, size.width - inset, size.height - inset}, 1, sample_orientation(turn++)};
    const Drawing drawing = OverlayComposer().compose({size, view, objects, {}, zones}, sample_format("NV12"));
    EXPECT_FALSE(drawing.is_empty());
    for (const Figure& figure : drawing.figures) {
      const Rect& area = figure.area;
      ASSERT_EQ(intersection(area, view.area), area);
      ASSERT_TRUE(area.x % 2 == 0 && area.y % 2 == 0 && (area.right() % 2 == 0 || area.right() == size.width) &&
                  (area.bottom() % 2 == 0 || area.bottom() == size.height));
    }
    Picture picture(sample_format("NV12"), size, 0, 1);
    paint_on_cpu(picture.frame(), drawing);
  }
}

TEST(OverlayFigures, TouchOnlyTheirOwnSamples) {
  for (const auto& [name, format] : sample_formats()) {
    Picture painted(format, {33, 21}, 7, 1);
    Picture filled = painted;
    const Rect area{4, 6, 29, 15};
    filled.fill(area, {200, 40, 90});
    Figure figure{.area = area, .contour = {{0, 0, 9999, 9999}}};
    for (int i = 0; i < 3; ++i) {
      figure.colour[i] = filled.frame().load(format.components[i], 8, 8) >> format.unused_low_bits;
    }
    paint_on_cpu(painted.frame(), {.figures = {figure}});
    EXPECT_EQ(painted.bytes(), filled.bytes()) << name;
  }
}

TEST(OverlayFigures, BlendAGreyPictureOnce) {
  Picture picture(sample_format("GRAY8"), {2, 2}, 0, 1);
  std::ranges::fill(picture.bytes(), 100);
  const Figure half{{0, 0, 2, 2}, {200, 200, 200}, {{0, 0, 9999, 9999}}, 0, 0, kOpaque / 2};
  paint_on_cpu(picture.frame(), {.figures = {half}});
  EXPECT_THAT(picture.bytes(), testing::Each(150));
}

TEST(OverlayFigures, AreWhatTheKernelsArithmeticGives) {
  unsigned turn = 0;
  for (const auto& [name, format] : sample_formats()) {
    for (const Size size : {Size{1, 1}, Size{131, 75}, turn < 3 ? Size{521, 390} : Size{3, 40}}) {
      std::vector<Detection> objects = sample_crowd(size, 8 + static_cast<int>(turn % 5));
      if (size.width > 500) objects[1] = moved_to(objects[1], whole_box(size));
      const Drawing drawing = overlay_of(objects, size, format, sample_orientation(turn++));
      Picture fast(format, size, 3, 1);
      Picture plain = fast;
      paint_on_cpu(fast.frame(), drawing);
      EXPECT_FALSE(fast.bytes() == plain.bytes());
      paint_as_the_kernels_do(plain.frame(), drawing);
      EXPECT_TRUE(fast.bytes() == plain.bytes()) << name << ' ' << to_string(size);
    }
  }
}

TEST(OverlayFigures, CostTheGpuOnlyWhatTheyTouch) {
  const Size size{3840, 2160};
  Detection object = object_at("a", 0, 1, 10, 10, 3800, 2100);
  const Drawing box = overlay_of({object}, size, sample_format("NV12"));
  EXPECT_LT(sort_into_bins(box.figures, box.data(), size).entries.size(), 3 * 2 * (3800 + 2100) / Bin::kSide);
  object.mask = oval_in(object.box);
  EXPECT_LE(overlay_of({object}, size, sample_format("NV12")).depths.size(), 32 * 32);
}

}  // namespace
}  // namespace gsttorch::test
