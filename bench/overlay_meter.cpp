// Prints the CPU milliseconds that the overlay takes for a 1080p NV12 frame, for 10 to 1000 people of each kind.
//
// "compose" and "bins" are what the streaming thread does for a frame in CUDA memory. A frame in system memory takes
// "compose" and "paint". People of 100x240 pixels walk about, so more of them also means a denser crowd.
#include <cmath>
#include <ctime>
#include <iomanip>
#include <iostream>
#include <memory>
#include <random>
#include <string_view>
#include <vector>

#include "engine/render/bins.hpp"
#include "engine/render/overlay/composer.hpp"
#include "tests/support/samples.hpp"

namespace {

using namespace gsttorch;

constexpr Size kFrame{1920, 1080};
constexpr float kRate = 30;

// A cell is 12 pixels, as with a YOLO of 640 pixels.
std::shared_ptr<const MaskGrid> oval() {
  MaskGrid grid{{8, 20}};
  for (int y = 0; y < grid.size.height; ++y) {
    for (int x = 0; x < grid.size.width; ++x) {
      grid.values.push_back(static_cast<std::int8_t>(100 * (0.9 - std::hypot((x - 3.5) / 4, (y - 9.5) / 10))));
    }
  }
  return std::make_shared<const MaskGrid>(std::move(grid));
}

std::vector<Detection> walkers(std::string_view kind, int people, int frame) {
  std::mt19937 random(1);
  const auto below = [&](float limit) { return std::uniform_real_distribution<float>(0, limit)(random); };
  const std::shared_ptr<const MaskGrid> grid = oval();
  std::vector<Detection> objects(people);
  std::uint64_t track = 0;
  for (Detection& object : objects) {
    const float sway = 100 * std::sin(below(7) + static_cast<float>(frame) / kRate);
    const float left = 100 + below(kFrame.width - 300) + sway;
    const Box box = Box::from_xywh(left, below(kFrame.height - 240), 100, 240);
    object = {.label = "person", .class_id = 0, .confidence = below(1), .box = box};
    if (kind == "tracks") object.track = TrackInfo{++track};
    if (kind == "masks") object.mask = Mask{grid, box};
    for (int point = 0; kind == "skeletons" && point < 17; ++point) {
      object.keypoints.push_back({{box.left + 20 + below(60), box.top + 14.0F * static_cast<float>(point)}});
    }
  }
  return objects;
}

template <class Work>
double milliseconds_of(const Work& work) {
  const std::clock_t start = std::clock();
  work();
  return 1000.0 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
}

void measure(std::string_view kind, int people) {
  constexpr int kWarmFrames = 50;  // Trails then have their full length.
  const int frames = 1 + 1000 / people;
  const PixelFormat format = test::sample_format("NV12");
  test::Picture picture(format, kFrame, 0, 1);
  OverlayComposer composer;
  double compose = 0;
  double bins = 0;
  double paint = 0;
  for (int frame = kind == "tracks" ? -kWarmFrames : -2; frame < frames; ++frame) {
    const std::vector<Detection> objects = walkers(kind, people, frame);
    Drawing drawing;
    const double composing =
        milliseconds_of([&] { drawing = composer.compose({kFrame, whole(kFrame), objects}, format, {}, 1 / kRate); });
    if (frame < 0) continue;
    compose += composing;
    bins += milliseconds_of([&] { sort_into_bins(drawing.figures, drawing.data(), kFrame); });
    paint += milliseconds_of([&] { paint_on_cpu(picture.frame(), drawing); });
  }
  std::cout << std::fixed << std::setprecision(2) << people << ' ' << kind << ": compose " << compose / frames
            << ", bins " << bins / frames << ", paint " << paint / frames << '\n';
}

}  // namespace

int main() {
  for (const std::string_view kind : {"boxes", "tracks", "masks", "skeletons"}) {
    for (const int people : {10, 100, 1000}) measure(kind, people);
  }
}
