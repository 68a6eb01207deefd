#include <cmath>
#include <numeric>
#include <vector>

#include "engine/core/resize_modes.hpp"
#include "engine/inference/cpu_filtering.hpp"
#include "engine/inference/cpu_letterbox.hpp"
#include "tests/support/common.hpp"
#include "tests/support/region_samples.hpp"

namespace gsttorch::test {
namespace {

constexpr Normalisation kRawPixels{.deviation = {1, 1, 1}, .padding = 7};

std::vector<float> resized_on_cpu(CpuFilter& filter, const HostFrame& frame, const Letterbox& box, Size input,
                                  Interpolation interpolation) {
  std::vector<float> values(std::size_t{3} * input.width * input.height, NAN);
  if (is_filtered(box, interpolation)) {
    filter.fill(frame, box, interpolation, kRawPixels, input, HostPointer<float>(values.data()));
  } else {
    letterbox_on_cpu(frame, box, kRawPixels, input, HostPointer<float>(values.data()));
  }
  return values;
}

TEST(Cropping, RoundsAsEachLibraryDoes) {
  const auto target = [](Size frame, Resize resize, float share, Size input = {224, 224}) {
    return fit(whole(frame), input, resize, share).target;
  };
  EXPECT_EQ(target({640, 480}, Resize::crop, 0.875F), (Rect{-58, -16, 341, 256})) << "58.5 goes to even";
  EXPECT_EQ(target({480, 640}, Resize::crop, 0.95F), (Rect{-6, -44, 235, 313})) << "timm";
  EXPECT_EQ(target({480, 640}, kCropFloor, 0.95F), (Rect{-5, -44, 235, 313}));
  EXPECT_EQ(target({500, 500}, Resize::crop, 224.0F / 232), (Rect{-4, -4, 232, 232})) << "torchvision";
  EXPECT_EQ(target({100, 30}, Resize::crop, 1), (Rect{-261, 0, 746, 224})) << "Ultralytics";
  EXPECT_EQ(target({100, 30}, Resize::stretch, 0.875F), (Rect{-16, -16, 256, 256})) << "DeiT";
  EXPECT_EQ(target({100, 30}, Resize::crop, 1, {128, 256}), (Rect{-362, 0, 853, 256}));
  EXPECT_EQ(target({16384, 1}, Resize::crop, 1).size(), (Size{32768, 224}));
  EXPECT_EQ(fit({{0, 0, 720, 576}, 64.0 / 45, {.transpose = true}}, {90, 90}, Resize::crop).target,
            (Rect{0, -35, 90, 160}));
}

TEST(Cropping, SeesOnlyTheMiddle) {
  const Size input{100, 100};
  const View view{{10, 20, 400, 200}};
  EXPECT_THAT(seen_area(fit(view, input, Resize::crop), input), is_box({110, 20, 200, 200}, 0.01F));
  EXPECT_THAT(seen_area(fit(view, input, Resize::stretch, 0.5F), input), is_box({110, 70, 200, 100}, 0.01F));
  EXPECT_EQ(seen_area(fit(view, input, Resize::letterbox), input).area(), 400 * 200);
}

TEST(Antialiasing, WeighsATriangleAsWideAsTwoOutputs) {
  Picture picture(sample_format("GRAY8"), {6, 1}, 0, 0);
  picture.bytes() = {70, 0, 0, 160, 0, 0};
  const std::vector<float> values = plain_letterbox(picture.frame(), fit(whole({6, 1}), {3, 1}, Resize::stretch),
                                                    kRawPixels, {3, 1}, Interpolation::bilinear_antialiased);
  // The weights are 1, 3, 3 and 1, of which the outermost is missing at each end.
  EXPECT_THAT(values, testing::ElementsAre(30, 30, 30, 60, 60, 60, 23, 23, 23));
}

TEST(Antialiasing, WeighsChromaAsItsInterpolatedPixels) {
  for (const bool cosited : {false, true}) {
    for (const int outputs : {3, 11, 40}) {
      const FilterAxis pixels{Interpolation::bicubic, 3 + outputs % 2, 17 + outputs % 3, outputs};
      FilterAxis samples = pixels;
      samples.shift = 1;
      samples.cosited = cosited;
      const SampleGrid grid(pixels.start, pixels.pixels, {1, cosited});
      for (int output = 0; output < outputs; ++output) {
        std::vector<float> rest(16);
        const FilterSpan wide(pixels, output);
        for (int pixel = wide.first(); pixel <= wide.last(); ++pixel) {
          const Tap tap = grid.tap_at(static_cast<float>(pixel) + 0.5F);
          rest[tap.first] += wide.weight(pixel) * (1 - tap.weight);
          rest[tap.second] += wide.weight(pixel) * tap.weight;
        }
        const FilterSpan narrow(samples, output);
        for (int sample = narrow.first(); sample <= narrow.last(); ++sample) rest[sample] -= narrow.weight(sample);
        EXPECT_THAT(rest, testing::Each(testing::FloatNear(0, 1e-6F))) << cosited << ' ' << outputs << ' ' << output;
      }
    }
  }
}

TEST(Warping, ByAQuarterTurnEqualsTheOrientation) {
  const Size input{20, 28};
  CpuFilter filter;
  for (const NamedFormat& format : sample_formats()) {
    Picture picture(format.pixels, {60, 40}, 3, 1);
    const View turned{{4, 6, 50, 30}, 1, {.mirror_y = true, .transpose = true}};
    const Homography to_frame = input_to_frame(fit(turned, {30, 50}, Resize::stretch));
    const View warped{.area = turned.area, .warp = Warp{to_frame, {30, 50}}};
    for (const Interpolation interpolation : {Interpolation::bilinear, Interpolation::bilinear_antialiased}) {
      const auto values = [&](const View& view) {
        return resized_on_cpu(filter, picture.frame(), fit(view, input, Resize::crop), input, interpolation);
      };
      // Only the turned picture is rounded after each pass.
      const float tolerance = interpolation == Interpolation::bilinear ? 0.02F : 1.02F;
      EXPECT_LT(largest_difference(values(warped), values(turned)), tolerance) << format.name;
    }
  }
}

TEST(Warping, PadsWhatLiesOutsideTheArea) {
  CpuFilter filter;
  for (const NamedFormat& format : sample_formats()) {
    Picture picture(format.pixels, {8, 8}, 0, 1);
    picture.fill({2, 2, 4, 4}, {255, 255, 255});
    const auto first_channels = [&](const Homography& to_frame) {
      const Letterbox box = fit({.area = {2, 2, 4, 4}, .warp = Warp{to_frame, {8, 1}}}, {4, 1}, Resize::stretch);
      const std::vector<float> all = resized_on_cpu(filter, picture.frame(), box, {4, 1}, Interpolation::bilinear);
      return std::vector{all[0], all[3], all[6], all[9]};
    };
    EXPECT_LT(largest_difference(first_channels(Homography::scaling(1, 1, 0, 3)), std::vector{7.F, 255.F, 255.F, 7.F}),
              0.1)
        << format.name;
    EXPECT_LT(largest_difference(first_channels({{}}), std::vector(4, 7.F)), 0.1) << "a mapping that gives NaN";
  }
}

TEST(CpuResizing, MatchesThePlainRoutinesInEveryMode) {
  const Size input{37, 19};
  CpuFilter filter;
  unsigned seed = 0;
  for (const auto& [name, format] : sample_formats()) {
    for (const Size size :
         {Size{1, 1}, Size{400, 3}, Size{2, 151}, Size{13, 9}, Size{97, 64}, Size{97, 64}, Size{211, 150}}) {
      for (std::size_t mode = 0; mode < kInterpolationNames.size(); ++mode) {
        const auto interpolation = static_cast<Interpolation>(mode);
        ++seed;
        Picture picture(format, size, static_cast<int>(seed % 4) * 5, seed);
        const Letterbox box = sample_letterbox(seed + seed / 4, size, input);
        const std::vector<float> fast = resized_on_cpu(filter, picture.frame(), box, input, interpolation);
        const std::vector<float> plain = plain_letterbox(picture.frame(), box, kRawPixels, input, interpolation);
        SCOPED_TRACE(testing::Message() << name << ' ' << to_string(size) << ' ' << kInterpolationNames.at(mode));
        // A fused multiply-add can tip the rounding after each pass, and moves a warp's positions by their last bit.
        EXPECT_LT(share_that_differs(fast, plain, box.is_warped ? 0.03F : 0.002F), 0.02);
        const bool rounds = is_filtered(box, interpolation) && PassEnd(interpolation, box, format).rounds;
        EXPECT_LT(largest_difference(fast, plain), rounds ? 2.01F : box.is_warped ? 0.03F : 0.002F);
        EXPECT_EQ(resized_on_cpu(filter, picture.frame(), box, input, interpolation), fast) << "with the kept weights";
      }
    }
  }
}

}  // namespace
}  // namespace gsttorch::test
