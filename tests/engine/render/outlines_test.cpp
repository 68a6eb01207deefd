// Redaction that follows a mask or a rotated box.
#include "engine/render/redaction/outlines.hpp"

#include "tests/engine/render/scenes.hpp"
#include "tests/support/samples.hpp"

namespace gsttorch::test {
namespace {

// Which pixels of a white picture turn black.
class Blackened {
 public:
  Blackened(const Detection& object, Size size, const RedactionRules& rules)
      : size_(size), picture_(sample_format("GRAY8"), size, 0, 0) {
    std::ranges::fill(picture_.bytes(), 255);
    paint_on_cpu(picture_.frame(), redaction_drawing(hidden_areas_of({object}, size, rules), RedactionStyle::fill, size,
                                                     sample_format("GRAY8")));
  }

  bool operator()(int x, int y) { return picture_.bytes().at(y * size_.width + x) < 128; }

 private:
  Size size_;
  Picture picture_;
};

TEST(Outlines, GrowAMaskByTheMarginAndLeaveTheCorners) {
  Detection object = object_at("ball", 0, 1, 100, 100, 200, 200);
  object.mask = oval_in(object.box, {50, 50});
  Blackened hidden(object, {400, 400}, {.margin = 0.1F});
  // The radius is 80, the margin 20, and a cell 4.
  EXPECT_TRUE(hidden(200, 200) && hidden(303, 200) && hidden(200, 97) && hidden(272, 272));
  EXPECT_FALSE(hidden(309, 200) || hidden(200, 91) || hidden(279, 279) || hidden(100, 100));
}

TEST(Outlines, HideEveryPixelOfAnyMaskEvenWithNoMargin) {
  const Size size{120, 90};
  std::mt19937 random(3);
  const auto below = [&](int limit) { return static_cast<float>(random() % (limit * 10UL)) / 10; };
  for (int trial = 0; trial < 150; ++trial) {
    const Position corner{below(60) - 9, below(40) - 9};
    Detection object = object_at("a", 0, 1, corner.x, corner.y, 12 + below(70), 12 + below(60));
    const int finest = trial % 5 == 0 ? 150 : 20;
    const Size cells{1 + static_cast<int>(below(finest)), 1 + static_cast<int>(below(finest))};
    // Lone cells are the hardest.
    const Mask mask = mask_over(object.box.grown(below(9) - 3, 2), cells,
                                [&](float, float) { return random() % 30 == 0 ? below(127) : -below(127); });
    object.mask = mask;
    Blackened hidden(object, size, {});
    const Rect pixels = intersection(pixels_in(object.box), whole(size).area);
    for (int y = pixels.y; y < pixels.bottom(); ++y) {
      for (int x = pixels.x; x < pixels.right(); ++x) {
        if (mask.at(static_cast<float>(x) + 0.5F, static_cast<float>(y) + 0.5F) <= 0) continue;
        ASSERT_TRUE(hidden(x, y)) << trial << " at " << x << ',' << y;
      }
    }
  }
}

TEST(Outlines, PadARotatedBoxAlongItsOwnSides) {
  Detection object = object_at("ship", 0, 1, 0, 0, 0, 0);
  object.rotated = RotatedBox{{200, 200}, 200, 50, std::atan2(3.0F, 4.0F)};
  object.box = object.rotated->enclosing();
  Blackened hidden(object, {400, 400}, {.padding = 0.2F});
  EXPECT_TRUE(hidden(200 + 111, 200 + 83) && hidden(200 - 21, 200 + 27));
  EXPECT_FALSE(hidden(200 + 116, 200 + 87) || hidden(200 - 24, 200 + 32) || hidden(280, 140));
}

TEST(Outlines, ExistOnlyWhereAModelHasJustSeenOne) {
  Detection fresh = object_at("a", 0, 1, 10, 10, 50, 50, 1);
  fresh.mask = oval_in(fresh.box);
  const auto has_outline = [&](const auto& change) {
    Detection object = fresh;
    change(object);
    std::vector<std::int16_t> depths;
    return outline_of(object, {100, 100}, {}, depths).has_value();
  };
  EXPECT_TRUE(has_outline([](Detection&) {}));
  EXPECT_FALSE(has_outline([](Detection& object) { object.track = TrackInfo{.predicted = true}; }));
  EXPECT_FALSE(has_outline([](Detection& object) { object.crop_skipped = true; }));
  EXPECT_FALSE(has_outline([](Detection& object) { object.mask.reset(); }));
  EXPECT_FALSE(has_outline([](Detection& object) { object.box.left = NAN; }));
  EXPECT_FALSE(has_outline([](Detection& object) { object.mask = oval_in({0, 0, NAN, 9}); }));
  EXPECT_FALSE(has_outline([](Detection& object) { object.mask = oval_in({70, 70, 99, 99}); })) << "it is empty";
}

TEST(Outlines, AreWhatTheKernelsArithmeticGives) {
  int count = 8;
  for (const auto& [name, format] : sample_formats()) {
    for (const RedactionStyle style : {RedactionStyle::blur, RedactionStyle::pixelate, RedactionStyle::fill}) {
      const Size size{131, 75};
      const Drawing drawing =
          redaction_drawing(hidden_areas_of(sample_crowd(size, 4 + count++ % 7), size), style, size, format);
      Picture fast(format, size, 3, 1);
      Picture plain = fast;
      paint_on_cpu(fast.frame(), drawing);
      paint_as_the_kernels_do(plain.frame(), drawing);
      EXPECT_TRUE(fast.bytes() == plain.bytes()) << name;
    }
  }
}

}  // namespace
}  // namespace gsttorch::test
