#include "engine/inference/cpu_letterbox.hpp"
#include "tests/support/common.hpp"
#include "tests/support/samples.hpp"

namespace gsttorch::test {
namespace {

using testing::ElementsAre;
using testing::FloatNear;
using testing::Optional;

TEST(Geometry, FitsAsEachFamilyDoes) {
  EXPECT_EQ(fit({{0, 0, 1920, 1080}}, {640, 640}, Resize::letterbox).target, (Rect{0, 140, 640, 360}));
  EXPECT_EQ(fit({{0, 0, 500, 333}}, {640, 640}, Resize::letterbox).target, (Rect{0, 107, 640, 426}));
  EXPECT_EQ(fit({{0, 0, 1280, 721}}, {640, 640}, Resize::letterbox).target.height, 360) << "half goes to even";
  EXPECT_EQ(fit({{0, 0, 640, 427}}, {416, 416}, Resize::letterbox_top_left).target, (Rect{0, 0, 416, 277}));
  EXPECT_EQ(fit({{0, 0, 100, 900}}, {800, 448}, Resize::stretch).target, (Rect{0, 0, 800, 448}));
  EXPECT_EQ(fit({{0, 0, 8000, 1}}, {640, 640}, Resize::letterbox).target.height, 1);
}

TEST(Geometry, ClipsBoxesThatReachIntoThePadding) {
  const Letterbox box = fit({{0, 0, 1920, 1080}}, {640, 640}, Resize::letterbox);
  EXPECT_THAT(to_frame({100, 200, 150, 300}, box), Optional(is_box({300, 180, 150, 300}, 0.01F)));
  EXPECT_THAT(to_frame({-9, 100, 10, 150}, box), Optional(is_box({0, 0, 30, 30}, 0.01F)));
  EXPECT_THAT(to_frame({630, 490, 700, 600}, box), Optional(is_box({1890, 1050, 30, 30}, 0.01F)));
  EXPECT_FALSE(to_frame({10, 10, 50, 130}, box)) << "nothing of it is in the picture";
}

TEST(Geometry, MapsBackToARectangleOfTheFrame) {
  const Letterbox box = fit({{100, 50, 320, 320}}, {640, 640}, Resize::letterbox);
  EXPECT_THAT(to_frame({20, 40, 700, 60}, box), Optional(is_box({110, 70, 310, 10}, 0.01F)));
}

TEST(Geometry, KeepsTheShownProportions) {
  const Rect pal{0, 0, 720, 576};
  EXPECT_EQ(fit({pal, 64.0 / 45}, {640, 640}, Resize::letterbox).target, (Rect{0, 140, 640, 360}));
  EXPECT_EQ(fit({pal, 64.0 / 45, {.transpose = true}}, {640, 640}, Resize::letterbox).target, (Rect{140, 0, 360, 640}));
}

// Where the input shows a rectangle that was drawn in a frame, as a perfect detector would give it.
Box bright_part(const std::vector<float>& values, Size input) {
  Box box{INFINITY, INFINITY, 0, 0};
  for (int y = 0; y < input.height; ++y) {
    for (int x = 0; x < input.width; ++x) {
      if (values[std::size_t{3} * (y * input.width + x)] < 0.5F) continue;
      const auto left = static_cast<float>(x);
      const auto top = static_cast<float>(y);
      box = {std::min(box.left, left), std::min(box.top, top), std::max(box.right, left + 1),
             std::max(box.bottom, top + 1)};
    }
  }
  return box;
}

TEST(Geometry, MapsBackWhateverTheLetterboxShows) {
  std::mt19937 random(1);
  const auto between = [&](int low, int high) { return low + static_cast<int>(random() % (high - low + 1)); };
  for (unsigned trial = 0; trial < 600; ++trial) {
    const Size size{between(40, 400), between(40, 400)};
    const Rect area{between(0, 9), between(0, 9), size.width - between(9, 15), size.height - between(9, 15)};
    const Rect drawn{area.x + between(0, area.width / 2), area.y + between(0, area.height / 2), area.width / 3,
                     area.height / 3};
    Picture picture(sample_format("RGB"), size, 1, trial);
    picture.fill(whole(size).area, {255, 255, 255});  // What is cropped off must not be seen.
    picture.fill(area, {0, 0, 0});
    picture.fill(drawn, {255, 255, 255});
    const Size input{between(128, 200), between(128, 200)};
    const Letterbox box =
        fit({area, between(70, 140) / 100.0, sample_orientation(trial)}, input, static_cast<Resize>(trial % 3));
    ASSERT_EQ(intersection(box.target, whole(input).area), box.target);
    std::vector<float> values(std::size_t{3} * input.width * input.height);
    letterbox_on_cpu(picture.frame(), box, {.padding = 0}, input, HostPointer<float>(values.data()));
    // Half an input pixel for sampling, and one for the rounding of the target's size.
    const float tolerance = 1.5F / std::min(box.scale_x, box.scale_y);
    EXPECT_THAT(to_frame(bright_part(values, input), box), Optional(is_box(drawn, tolerance))) << trial;
  }
}

TEST(Geometry, RoundsToAtLeastOnePixelInsideTheFrame) {
  EXPECT_EQ(rounded({.box = Box::from_xywh(1.4F, 1.6F, 3.2F, 2.8F)}, {9, 9}), (Rect{1, 2, 4, 2}));
  EXPECT_EQ(rounded({.box = Box::from_xywh(8.8F, 0, 0.2F, 0.1F)}, {9, 9}), (Rect{8, 0, 1, 1}));
}

TEST(Geometry, ParsesInputSizes) {
  EXPECT_EQ(parse_input_size("640x384"), (Size{640, 384}));
  EXPECT_EQ(parse_input_size(" 416 X 416 "), (Size{416, 416}));
  EXPECT_EQ(parse_input_size("320"), (Size{320, 320}));
  for (const char* bad : {"", "x", "640x", "0x0", "-1x5", "1x3x640", "640,640", "99999x1"}) {
    EXPECT_THAT([&] { parse_input_size(bad); }, refuses_with("input-size=640x384")) << bad;
  }
}

TEST(Colour, MatchesPublishedValuesForRed) {
  const auto red = ElementsAre(FloatNear(255, 1.5), FloatNear(0, 1.5), FloatNear(0, 1.5));
  EXPECT_THAT(sample_format("NV12").to_rgb({63, 102, 240}), red);
  EXPECT_THAT(sample_format("I420").to_rgb({76, 85, 255}), red);
  EXPECT_THAT(sample_format("P010").to_rgb({294 * 64, 387 * 64, 960 * 64}), red);
  EXPECT_THAT(sample_format("NV12").from_rgb({255, 0, 0}),
              ElementsAre(FloatNear(63, 0.5), FloatNear(102, 0.5), FloatNear(240, 0.5)));
}

TEST(Sampling, IsBilinearWithCentresAtHalves) {
  Picture picture(sample_format("GRAY8"), {2, 1}, 0, 0);
  picture.bytes() = {0, 100};
  const Normalisation raw{.deviation = {1, 1, 1}};
  const auto values = plain_letterbox(picture.frame(), fit({{0, 0, 2, 1}}, {4, 1}, Resize::stretch), raw, {4, 1});
  EXPECT_THAT(values, ElementsAre(0, 0, 0, 25, 25, 25, 75, 75, 75, 100, 100, 100));
}

TEST(Sampling, PadsReordersAndNormalises) {
  Picture picture(sample_format("RGB"), {1, 1}, 0, 0);
  picture.bytes() = {10, 20, 30};
  const Normalisation normalisation{{2, 4, 6}, {2, 4, 1}, 100, true};
  const Letterbox box = fit({{0, 0, 1, 1}}, {2, 1}, Resize::letterbox_top_left);
  EXPECT_THAT(plain_letterbox(picture.frame(), box, normalisation, {2, 1}), ElementsAre(14, 4, 4, 49, 24, 94));
}

TEST(CpuLetterbox, MatchesThePlainOneOnOddSizesAndPaddedStrides) {
  const Size input{101, 67};
  unsigned seed = 0;
  for (const auto& [name, format] : sample_formats()) {
    for (const Size size : sample_sizes()) {
      for (const Resize resize : {Resize::letterbox, Resize::letterbox_top_left, Resize::stretch}) {
        ++seed;
        Picture picture(format, size, static_cast<int>(seed % 4) * 5, seed);
        const int inset = seed % 2 == 0 ? std::min(size.width, size.height) / 3 : 0;
        const Letterbox box =
            fit({{inset, inset, size.width - 2 * inset, size.height - 2 * inset}, 1, sample_orientation(seed / 2)},
                input, resize);
        const Normalisation normalisation{{10, 20, 30}, {255, 250, 245}, 114, seed % 5 == 0};
        std::vector<float> fast(std::size_t{3} * input.width * input.height, NAN);
        letterbox_on_cpu(picture.frame(), box, normalisation, input, HostPointer<float>(fast.data()));
        EXPECT_LT(largest_difference(fast, plain_letterbox(picture.frame(), box, normalisation, input)), 1e-5)
            << name << ' ' << to_string(size);
      }
    }
  }
}

}  // namespace
}  // namespace gsttorch::test
